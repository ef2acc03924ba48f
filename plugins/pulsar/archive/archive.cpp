#include "pulsar/archive/archive.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "common/sky_text.hpp"
#include "pulsar/archive/fits_writer.hpp"
#include "pulsar/common/dispersion.hpp"
#include "pulsar/common/telescopes.hpp"

namespace feedhorn::pulsar {
namespace {

std::string or_unknown(const std::string& text) { return text.empty() ? "unknown" : text; }

/// A block about a time that is exact both in a double and in the ten decimals of a polyco, which
/// still covers the data that it served.
Polynomial storable(const Polynomial& block, Mjd first, Mjd last) {
  constexpr double kStep = units::kDay / 1024;
  const bool endless = block.span >= PhaseModel::kEndless;
  Mjd middle = endless ? first + (last - first) / 2 : block.middle;
  middle = Mjd{middle.day} + std::round(middle.seconds / kStep) * kStep;
  Polynomial moved = block.about(middle);
  moved.span = (endless ? last - first + 3600 : block.span) + 2 * kStep + 2 / block.spin;
  return moved;
}

}  // namespace

ArchiveWriter::ArchiveWriter(const std::string& temporary, std::string name,
                             Observation observation, PhaseModel model, double dm, int64_t bins)
    : file_(std::make_unique<FitsWriter>(temporary, std::move(name))),
      observation_(std::move(observation)),
      model_(std::move(model)),
      dm_(dm),
      bins_(bins) {
  write_primary();
  begin_rows();
}

ArchiveWriter::~ArchiveWriter() = default;

void ArchiveWriter::write_primary() const {
  const Observation& it = observation_;
  const FitsWriter& file = *file_;
  file.call(fits_create_img, BYTE_IMG, 0, nullptr);
  file.text("HDRVER", "6.1");
  file.text("FITSTYPE", "PSRFITS");
  file.text("TELESCOP", or_unknown(it.telescope));
  file.text("FRONTEND", or_unknown(it.receiver));
  file.integer("NRCVR", 2);
  file.text("FD_POLN", it.circular_feeds ? "CIRC" : "LIN");
  file.text("BACKEND", or_unknown(it.backend));
  for (const std::string& key : it.cards.keys()) {
    const Value& card = it.cards[key];
    if (card.type() == FH_TEXT) file.text(key.c_str(), card.text());
    if (card.type() == FH_INTEGER) file.integer(key.c_str(), card.integer());
    if (card.type() == FH_REAL) file.real(key.c_str(), card.real());
  }
  file.text("OBS_MODE", "PSR");
  file.text("DATE-OBS", it.start.date());
  file.real("OBSFREQ", it.centre() / kMegahertz);
  file.real("OBSBW", it.channel_width * static_cast<double>(it.channels()) / kMegahertz);
  file.integer("OBSNCHAN", it.channels());
  file.real("CHAN_DM", it.dm.value_or(0));
  file.text("SRC_NAME", or_unknown(it.source.empty() ? model_.pulsar : it.source));
  file.text("COORD_MD", "J2000");
  file.real("EQUINOX", 2000);
  file.text("RA", sexagesimal_text(right_ascension_degrees(it.ra) / 15, false));
  file.text("DEC", sexagesimal_text(it.dec / units::kDegree, true));
  const double second = std::floor(it.start.seconds);
  file.integer("STT_IMJD", it.start.day);
  file.integer("STT_SMJD", static_cast<int64_t>(second));
  file.real("STT_OFFS", it.start.seconds - second);
}

void ArchiveWriter::begin_rows() const {
  const Observation& it = observation_;
  const FitsWriter& file = *file_;
  const int64_t profiles = it.channels() * it.polarisations;
  const std::vector<FitsWriter::Column> columns{
      {"TSUBINT", "1D", "s"},
      {"OFFS_SUB", "1D", "s"},
      {"PERIOD", "1D", "s"},
      {"DAT_FREQ", fmt::format("{}D", it.channels()), "MHz"},
      {"DAT_WTS", fmt::format("{}E", it.channels())},
      {"DAT_OFFS", fmt::format("{}E", profiles)},
      {"DAT_SCL", fmt::format("{}E", profiles)},
      {"DATA", fmt::format("{}I", profiles * bins_)}};
  file.begin_table("SUBINT", columns);
  std::array<LONGLONG, 3> axes{bins_, it.channels(), it.polarisations};
  file.call(fits_write_tdimll, static_cast<int>(columns.size()), 3, axes.data());
  file.text("EPOCHS", "VALID");
  file.text("INT_TYPE", "TIME");
  file.text("INT_UNIT", "SEC");
  file.text("SCALE", "FluxDen");
  file.text("POL_TYPE", it.products);
  file.integer("NPOL", it.polarisations);
  file.real("TBIN", it.sample_time);
  file.integer("NBIN", bins_);
  file.integer("NBITS", 1);
  file.integer("NCHAN", it.channels());
  file.real("CHAN_BW", it.channel_width / kMegahertz);
  file.real("DM", dm_);
  file.real("RM", 0);
  file.integer("NSBLK", 1);
}

void ArchiveWriter::add(const SubIntegration& row) {
  constexpr float kLargestCode = 32766;
  const int64_t channels = observation_.channels();
  const int64_t profiles = channels * observation_.polarisations;
  if (std::ssize(row.profiles) != profiles * bins_ || std::ssize(row.weights) != channels) {
    throw Error("a sub-integration does not have the shape of its archive");
  }
  std::vector<float> offsets(profiles);
  std::vector<float> scales(profiles);
  std::vector<int16_t> codes(row.profiles.size());
  for (int64_t i = 0; i < profiles; ++i) {
    const std::span<const float> profile = row.profiles.subspan(i * bins_, bins_);
    const auto [low, high] = std::ranges::minmax(profile);
    const float offset = offsets[i] = low / 2 + high / 2;
    const float reach = std::max(high - offset, offset - low) / kLargestCode;
    const float scale = scales[i] = std::isnormal(reach) ? reach : 1;
    for (int64_t bin = 0; bin < bins_; ++bin) {
      const float code = (profile[bin] - offset) / scale;
      codes[i * bins_ + bin] = static_cast<int16_t>(code + std::copysign(0.5F, code));
    }
  }
  std::vector<double> megahertz = observation_.frequencies;
  for (double& frequency : megahertz) frequency /= kMegahertz;
  const Mjd epoch = model_.whole_turn_near(observation_.start + row.middle);
  if (rows_ == 0) first_ = epoch + -row.duration;
  last_ = epoch + row.duration;

  file_->begin_row(rows_++);
  file_->put(row.duration);
  file_->put(epoch - observation_.start);
  file_->put(1 / model_.nearest(epoch).frequency(epoch));
  file_->put(megahertz.data(), channels);
  file_->put(row.weights.data(), channels);
  file_->put(offsets.data(), profiles);
  file_->put(scales.data(), profiles);
  file_->put(codes.data(), std::ssize(codes));
}

void ArchiveWriter::write_polycos() const {
  const std::span used(&model_.nearest(first_), &model_.nearest(last_) + 1);
  size_t terms = 0;
  for (const Polynomial& block : used) terms = std::max(terms, block.coefficients.size());
  const Telescope* telescope = find_telescope(observation_.telescope);
  std::string site = model_.site;
  if (site.empty()) site = observation_.barycentric || telescope == nullptr ? "@" : telescope->site;
  const double reference = model_.reference_frequency;

  FitsWriter& file = *file_;
  file.begin_table("POLYCO", {{"DATE_PRO", "24A"},
                              {"POLYVER", "16A"},
                              {"NSPAN", "1J", "min"},
                              {"NCOEF", "1I"},
                              {"NPBLK", "1J"},
                              {"NSITE", "8A"},
                              {"REF_FREQ", "1D", "MHz"},
                              {"PRED_PHS", "1D"},
                              {"REF_MJD", "1D"},
                              {"REF_PHS", "1D"},
                              {"REF_F0", "1D", "Hz"},
                              {"LGFITERR", "1D"},
                              {"COEFF", fmt::format("{}D", terms)}});
  int64_t row = 0;
  for (const Polynomial& given : used) {
    Polynomial block = storable(given, first_, last_);
    block.coefficients.resize(terms);
    file.begin_row(row++);
    file.put(observation_.start.date());
    file.put("Feedhorn");
    file.put(std::min(std::ceil(block.span / 60), double{INT32_MAX}));
    file.put(static_cast<double>(terms));
    file.put(static_cast<double>(used.size()));
    file.put(site.substr(0, 8));
    file.put((reference > 0 ? reference : observation_.centre()) / kMegahertz);
    file.put(0.0);
    file.put(block.middle.days());
    file.put(static_cast<double>(block.turns));
    file.put(block.spin);
    file.put(-9.0);
    file.put(block.coefficients.data(), std::ssize(block.coefficients));
  }
}

void ArchiveWriter::close() {
  if (rows_ > 0) write_polycos();
  file_->close();
}

}  // namespace feedhorn::pulsar
