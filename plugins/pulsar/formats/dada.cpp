// DADA voltages.
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>

#include "pulsar/common/dispersion.hpp"
#include "pulsar/common/text.hpp"
#include "pulsar/formats/sample_file.hpp"

namespace feedhorn::pulsar {
namespace {

constexpr int64_t kUsualHeaderBytes = 4096;
constexpr int64_t kUnixEpoch = 40587;
/// Those that are known to write [time][channel][polarisation][real, imaginary].
constexpr std::array kPlainInstruments{"", "ASTERIX"};

Fields parse_lines(ByteSource& source, int64_t bytes) {
  const std::string text = source.text(0, bytes);
  Fields fields(source.name());
  for (std::string_view line : lines_of(std::string_view(text).substr(0, text.find('\0')))) {
    line = trimmed(line.substr(0, line.find('#')));
    const size_t space = line.find_first_of(" \t");
    if (space != std::string_view::npos) {
      fields.set(upper_case(line.substr(0, space)), line.substr(space));
    }
  }
  return fields;
}

int64_t header_bytes(const Fields& fields) {
  return fields.integer("HDR_SIZE", 1, kMostHeaderBytes, kUsualHeaderBytes);
}

Fields parse_header(ByteSource& source) {
  return parse_lines(source, header_bytes(parse_lines(source, kUsualHeaderBytes)));
}

/// From yyyy-mm-dd-hh:mm:ss.fff, or else MJD_START.
Mjd start_of(const Fields& fields) {
  if (!fields.has("UTC_START") && fields.has("MJD_START")) return fields.mjd("MJD_START");
  std::string text = fields.text("UTC_START");
  if (text.empty()) fields.refuse("its header lacks UTC_START");
  std::ranges::replace_if(text, [](char c) { return c == '-' || c == ':' || c == 'T'; }, ' ');
  const std::vector<std::string_view> words = words_of(text);
  std::array<double, 6> parts{};
  constexpr std::array kLimits{4000, 13, 32, 24, 60, 61};
  bool valid = words.size() == parts.size();
  for (size_t i = 0; valid && i < parts.size(); ++i) {
    parts.at(i) = parse_real(words[i]).value_or(-1);
    valid = parts.at(i) >= 0 && parts.at(i) < kLimits.at(i);
  }
  const auto whole = [&](size_t i) { return valid ? static_cast<int>(parts.at(i)) : 0; };
  const std::chrono::year_month_day date = std::chrono::year(whole(0)) / whole(1) / whole(2);
  if (!valid || !date.ok()) {
    fields.refuse(
        fmt::format("UTC_START is '{}', not yyyy-mm-dd-hh:mm:ss", fields.text("UTC_START")));
  }
  return Mjd{std::chrono::sys_days(date).time_since_epoch().count() + kUnixEpoch} +
         (parts[3] * 3600 + parts[4] * 60 + parts[5]);
}

void check_layout(const Fields& fields, bool plain) {
  const std::string state = upper_case(fields.text("STATE"));
  if (!state.empty() && state != "NYQUIST" && state != "ANALYTIC") {
    fields.refuse(fmt::format("STATE is {}, but only voltages are read", fields.text("STATE")));
  }
  if (plain) return;
  const std::string order = upper_case(fields.text("ORDER"));
  const bool known =
      std::ranges::count(kPlainInstruments, upper_case(fields.text("INSTRUMENT"))) != 0;
  if (!known || !(order.empty() || order == "TF" || order == "TFP")) {
    const char* key = known ? "ORDER" : "INSTRUMENT";
    fields.refuse(fmt::format(
        "the layout of {} {} is unknown; if it is [time][channel][polarisation], give layout=plain",
        key, fields.text(key)));
  }
}

Coding coding_of(const Fields& fields) {
  const auto bits = static_cast<int>(std::abs(fields.integer("NBIT", -32, 32)));
  if (bits == 2) return {bits, Encoding::kOffset, true};
  if (bits == 4 || bits == 8 || bits == 16) return {bits, Encoding::kSigned, false};
  if (bits != 32) fields.refuse(fmt::format("NBIT is {}, not 2, 4, 8, 16 or 32", bits));
  return {};
}

class DadaFile : public FlatFile {
 public:
  DadaFile(std::shared_ptr<ByteSource> source, bool plain) : FlatFile(std::move(source)) {
    const Fields fields = parse_header(*bytes);
    check_layout(fields, plain);
    Observation& it = observation;
    it.kind = kind::kVoltages;
    it.source = fields.text("SOURCE");
    it.telescope = fields.text("TELESCOPE");
    it.receiver = fields.text("RECEIVER");
    it.backend = fields.text("INSTRUMENT");
    it.circular_feeds = upper_case(fields.text("BASIS")).starts_with("CIRC");
    fields.read_position("RA", "DEC", it);
    it.coding = coding_of(fields);
    it.polarisations = static_cast<int>(fields.integer("NPOL", 1, 2));
    const std::string state = upper_case(fields.text("STATE"));
    it.complex = fields.integer("NDIM", 1, 2, state == "ANALYTIC" ? 2 : 1) == 2;
    if (state == (it.complex ? "NYQUIST" : "ANALYTIC")) fields.refuse("STATE contradicts NDIM");
    it.centred = it.complex && fields.real("DSB", 1) != 0;
    const int64_t channels = fields.integer("NCHAN", 1, kMostChannels, 1);
    const double width = fields.real("BW") / static_cast<double>(channels);
    set_band(channels, fields.real("FREQ") - width * static_cast<double>(channels - 1) / 2, width);
    set_sample_time(fields, "TSAMP", 1e-6);
    check_observation();

    // A file of a sequence may begin inside a sample.
    const int64_t sample_bits = channels * it.codes() * it.coding.bits;
    check_repeats(fields, sample_bits);
    const auto bits_of = [&](const char* key) {
      return fields.integer(key, 0, kMostSamples, 0) * 8;
    };
    const int64_t before = divide_up(bits_of("OBS_OFFSET"), sample_bits);
    const int64_t skipped = before * sample_bits - bits_of("OBS_OFFSET");
    const double later = static_cast<double>(before) * it.sample_time;
    if (later > 1e9) fields.refuse("OBS_OFFSET is more than 30 years of data");
    it.start =
        start_of(fields) + fields.integer("PICOSECONDS", 0, 1000000000000, 0) * 1e-12 + later;
    overlap = bits_of("OBS_OVERLAP") / sample_bits;
    // Some writers count the header in FILE_SIZE.
    const bool whole = bytes->size() == bits_of("FILE_SIZE") / 8;
    begin_at(header_bytes(fields) + skipped / 8,
             whole ? 0 : (bits_of("FILE_SIZE") - skipped) / sample_bits);
  }

 private:
  /// These keys are not used, but may show that the epoch is wrong.
  void check_repeats(const Fields& fields, int64_t sample_bits) {
    const std::optional<Mjd> start = Mjd::parse(fields.text("MJD_START"));
    if (start && start->day > 0 && std::abs(*start - start_of(fields)) > 1) {
      warn("MJD_START is not UTC_START; UTC_START is used");
    }
    const double rate = parse_real(fields.text("BYTES_PER_SECOND")).value_or(0);
    if (rate > 0 && std::abs(rate * 8 * observation.sample_time / static_cast<double>(sample_bits) -
                             1) > 1e-3) {
      warn("BYTES_PER_SECOND does not follow from TSAMP; TSAMP is used");
    }
  }
};

}  // namespace

constexpr FileFormat kDada{
    "dada", "DADA voltages",
    [](ByteSource& source) {
      const Fields fields = parse_lines(source, kUsualHeaderBytes);
      return fields.has("HDR_SIZE") || fields.text("HEADER") == "DADA" ||
             (fields.has("NBIT") && fields.has("UTC_START"));
    },
    parse_header,
    [](const std::shared_ptr<ByteSource>& source, bool plain) -> std::unique_ptr<SampleFile> {
      return std::make_unique<DadaFile>(source, plain);
    }};

}  // namespace feedhorn::pulsar
