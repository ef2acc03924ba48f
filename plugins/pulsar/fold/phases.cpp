#include "pulsar/fold/phases.hpp"

#include <fmt/core.h>

#include <cmath>

#include "pulsar/common/ephemeris.hpp"
#include "pulsar/common/polyco.hpp"
#include "pulsar/common/telescopes.hpp"

namespace feedhorn::pulsar {
namespace {

/// Seconds. A chord this long misses by 4e-8 turns at 1 kHz and 1000 m/s^2.
constexpr double kLongestRamp = 0.01;
constexpr int64_t kRampsAhead = 1024;

uint64_t fixed_point(double turns) {
  return static_cast<uint64_t>((turns - std::floor(turns)) * 0x1p63) << 1;
}

Mjd epoch_of(const std::string& text, const Observation& stream) {
  if (upper_case(text) == "START") return stream.start;
  if (upper_case(text) == "MIDDLE") {
    if (!stream.samples) throw BadInput("epoch: a pipe has no known middle; give an MJD");
    return stream.time_of(static_cast<double>(*stream.samples) / 2);
  }
  const std::optional<Mjd> epoch = Mjd::parse(text);
  if (!epoch) throw BadInput(fmt::format("epoch: '{}' is not start, middle or an MJD", text));
  return *epoch;
}

PhaseModel from_period(const Value& parameters, const Observation& stream) {
  if (parameters.has("pdot") && parameters.has("accel")) {
    throw BadInput("give pdot or accel, not both");
  }
  const double period = parameters["period"].real();
  double derivative = parameters.has("pdot") ? parameters["pdot"].real() : 0;
  if (parameters.has("accel"))
    derivative = period * parameters["accel"].real() / units::kLightSpeed;
  const std::string epoch = parameters.has("epoch") ? parameters["epoch"].text() : "start";
  return PhaseModel::of_period(epoch_of(epoch, stream), period, derivative);
}

}  // namespace

std::vector<Parameter> phase_parameters() {
  return {
      Parameter::path("polyco", "TEMPO polycos for the site").optional(),
      Parameter::path("par", "An ephemeris, which needs tempo2").optional(),
      Parameter::real("period", "Seconds at the site, at the epoch").range(1e-6, 1e6).optional(),
      Parameter::real("pdot", "The period's derivative").range(-1.0, 1.0).optional(),
      Parameter::real("accel", "In m/s^2; above 0 it lengthens the period")
          .range(-1e6, 1e6)
          .optional(),
      Parameter::text("epoch",
                      "Of the period and of phase 0: start (the default), middle or an MJD")
          .optional()};
}

PhaseModel chosen_phase_model(Host host, const Value& parameters, const Observation& stream) {
  const auto given = [&](const char* key) { return parameters.has(key) ? 1 : 0; };
  if (given("period") + given("polyco") + given("par") != 1) {
    throw BadInput("give one of period, polyco and par");
  }
  if (parameters.has("period")) return from_period(parameters, stream);
  if (given("pdot") + given("accel") + given("epoch") > 0) {
    throw BadInput("pdot, accel and epoch go with period, not with polyco or par");
  }
  const std::string path = parameters[parameters.has("par") ? "par" : "polyco"].text();
  host.protect_input(path);
  PhaseModel model = parameters.has("par") ? model_of_par(path, stream) : read_polyco(path);
  if (parameters.has("par") && word_of_par(path, "UNITS").empty() &&
      word_of_par(path, "EPHVER").empty()) {
    host.warn(path + " names no UNITS, so tempo2 takes TCB; if it comes from TEMPO, add UNITS TDB");
  }
  const Telescope* made_for = find_telescope(model.site);
  const Telescope* used = find_telescope(stream.telescope);
  if (made_for != nullptr && used != nullptr && made_for != used) {
    host.warn(fmt::format("{} is from {}, but {} is for {}", stream.origin, used->name, path,
                          made_for->name));
  }
  const std::string site = upper_case(model.site);
  if (stream.barycentric && site != "@" && site != "BAT" && site != "SSB") {
    host.warn(fmt::format("{} is barycentred, but {} is for the site {}", stream.origin, path,
                          model.site));
  }
  return model;
}

PhaseTable::PhaseTable(const Context& context, const PhaseModel& model, const Observation& stream)
    : context_(context),
      model_(model),
      stream_(stream),
      shift_(std::max(0, std::ilogb(kLongestRamp / stream.sample_time))) {}

void PhaseTable::fill(Share samples) {
  const int64_t length = int64_t{1} << shift_;
  covered_.first = samples.first - samples.first % length;
  covered_.count = std::max(round_up(samples.end() - covered_.first, length), kRampsAhead * length);
  std::vector<PhaseRamp> ramps;
  for (int64_t first = covered_.first; first < covered_.end(); first += length) {
    const Polynomial& block = model_.nearest(time_of(first + length / 2));
    const Turns start = block.phase(time_of(first));
    const double step =
        (block.phase(time_of(first + length)) - start) / static_cast<double>(length);
    ramps.push_back({fixed_point(start.fraction), fixed_point(step)});
  }
  ramps_ = context_.device.array_of(ramps);
}

Array<int32_t> PhaseTable::bins_of(Share samples, int64_t bins, double* hits) {
  model_.require(time_of(samples.first), time_of(samples.end() - 1));
  if (samples.first < covered_.first || samples.end() > covered_.end()) fill(samples);
  Array<int32_t> bin_of = context_.device.array<int32_t>(samples.count);
  bin_by_phase(context_, ramps_.data(), shift_, {samples.first - covered_.first, samples.count},
               bins, bin_of.data(), hits);
  return bin_of;
}

}  // namespace feedhorn::pulsar
