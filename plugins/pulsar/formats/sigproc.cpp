// SIGPROC filterbanks and time series.
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

#include "pulsar/common/dispersion.hpp"
#include "pulsar/common/telescopes.hpp"
#include "pulsar/formats/sample_file.hpp"

namespace feedhorn::pulsar {
namespace {

constexpr std::string_view kMagic{"\x0c\0\0\0HEADER_START", 16};
constexpr int32_t kLongestText = 4096;
constexpr int kTimeSeries = 2;

// Values carry no size, so the key fixes the type.
constexpr std::array kIntegerKeys{"telescope_id", "machine_id", "data_type",   "nchans",
                                  "nbits",        "nifs",       "nbeams",      "ibeam",
                                  "nsamples",     "nbins",      "barycentric", "pulsarcentric"};
constexpr std::array kRealKeys{"tstart",  "tsamp",    "fch1",     "foff",  "src_raj",
                               "src_dej", "az_start", "za_start", "refdm", "period"};

class Header {
 public:
  explicit Header(ByteSource& source) : fields(source.name()), source_(source) {
    for (std::string key; (key = take_text()) != "HEADER_END";) {
      if (std::ranges::count(kIntegerKeys, key) != 0) {
        fields.set(key, std::to_string(take<int32_t>()));
      } else if (std::ranges::count(kRealKeys, key) != 0) {
        const auto value = take<double>();
        fields.set(key, fmt::format("{}", value));
      } else if (key == "source_name" || key == "rawdatafile") {
        fields.set(key, take_text());
      } else if (key == "npuls") {
        fields.set(key, std::to_string(take<int64_t>()));
      } else if (key == "signed") {
        fields.set(key, std::to_string(take<int8_t>()));
      } else if (key == "fchannel") {
        frequencies.push_back(take<double>() * kMegahertz);
      } else if (key != "FREQUENCY_START" && key != "FREQUENCY_END") {
        source.refuse(fmt::format("its header has the unknown key '{}'", printable(key)));
      }
    }
  }

  Fields fields;
  std::vector<double> frequencies;
  int64_t bytes = std::ssize(kMagic);

 private:
  void take_bytes(void* to, int64_t count) {
    if (bytes > 2 * kMostHeaderBytes) source_.refuse("its header is longer than 32 MiB");
    if (source_.available(bytes, count) < count)
      throw NoSamples(source_, "it ends inside its header");
    source_.read(bytes, count, to);
    bytes += count;
  }
  template <class T>
  T take() {
    T value{};
    take_bytes(&value, sizeof(value));
    return value;
  }
  std::string take_text() {
    const auto length = take<int32_t>();
    if (length < 0 || length > kLongestText) {
      source_.refuse(fmt::format("its header is damaged before byte {}", bytes));
    }
    std::string text(length, '\0');
    take_bytes(text.data(), length);
    return text;
  }

  ByteSource& source_;
};

/// From hhmmss.s or ddmmss.s.
double unpacked_angle(const std::string& text) {
  const double packed = parse_real(text).value_or(0);
  const double size = std::abs(packed);
  if (size > 1e7) return 0;
  return std::copysign(std::floor(size / 1e4) + std::floor(std::fmod(size, 1e4) / 100) / 60 +
                           std::fmod(size, 100) / 3600,
                       packed);
}

class SigprocFile : public FlatFile {
 public:
  explicit SigprocFile(std::shared_ptr<ByteSource> source) : FlatFile(std::move(source)) {
    const Header header(*bytes);
    const Fields& fields = header.fields;
    Observation& it = observation;
    it.source = fields.text("source_name");
    for (const Telescope& telescope : kTelescopes) {
      if (telescope.sigproc_id == fields.real("telescope_id", 0)) it.telescope = telescope.name;
    }
    it.ra = unpacked_angle(fields.text("src_raj")) * 15 * units::kDegree;
    it.dec = unpacked_angle(fields.text("src_dej")) * units::kDegree;
    // The shortest decimal of a double is not its exact value, which is what the file means.
    if (fields.has("tstart")) fields.mjd("tstart");
    if (!fields.has("tstart")) warn("its header lacks tstart, so it begins at MJD 0");
    it.start = Mjd::of_days(fields.real("tstart", 0));
    it.barycentric = fields.real("barycentric", 0) != 0;
    it.sample_time = fields.real("tsamp");
    read_band(header);
    read_coding(fields);

    const int64_t promised = fields.integer("nsamples", INT32_MIN, INT32_MAX, 0);
    begin_at(header.bytes, promised > 0 ? std::optional(promised) : std::nullopt);
    if (it.coding.bits == 8 && fields.real("signed", 0) > 0 && looks_unsigned(header.bytes)) {
      it.coding.encoding = Encoding::kUnsigned;
      warn(
          "its key signed is 1, which some programs write for unsigned bytes, and its values look "
          "unsigned; they are taken so, unless encoding=signed is given");
    }
    if (!it.samples && promised > 0) {
      it.samples = promised;
      kept_ = {{0, promised}};
    }
  }

 private:
  /// SIGPROC marks signed bytes with -1 and unsigned ones with 1, but to PRESTO 1 means signed.
  /// The wrong reading makes noise wrap around, so that it jumps from one spectrum to the next.
  /// Where neither does, only a bright pulse can, and that rises.
  bool looks_unsigned(int64_t offset) const {
    constexpr int64_t kEnoughValues = 1 << 16;
    const int64_t row = observation.channels() * observation.polarisations;
    // A file may begin with lost spectra.
    const int64_t middle = (offset + bytes->size().value_or(offset)) / 2;
    int64_t signed_jumps = 0;
    int64_t unsigned_jumps = 0;
    bool varies = false;
    for (const int64_t from : {offset, middle}) {
      const std::string codes = bytes->text(from, row + kEnoughValues);
      for (int64_t i = row; i < std::ssize(codes); ++i) {
        const auto now = static_cast<uint8_t>(codes[i]);
        const auto before = static_cast<uint8_t>(codes[i - row]);
        unsigned_jumps += std::abs(now - before) > 128 ? 1 : 0;
        signed_jumps += std::abs((now ^ 128) - (before ^ 128)) > 128 ? 1 : 0;
        varies |= now != before;
      }
    }
    return varies && 2 * unsigned_jumps <= signed_jumps;
  }

  void read_band(const Header& header) {
    const Fields& fields = header.fields;
    const int64_t type = fields.integer("data_type", 0, kTimeSeries, 1);
    if (fields.has("refdm") && (type == kTimeSeries || fields.real("refdm") != 0)) {
      observation.dm = fields.real("refdm");
    }
    if (type == kTimeSeries) return set_band(1, fields.real("fch1", 0), fields.real("foff", 0));
    const int64_t channels = fields.integer("nchans", 1, kMostChannels);
    if (header.frequencies.empty()) {
      return set_band(channels, fields.real("fch1"), fields.real("foff", 0));
    }
    if (std::ssize(header.frequencies) != channels) {
      fields.refuse("its table of frequencies does not have nchans entries");
    }
    observation.frequencies = header.frequencies;
    if (channels > 1) observation.channel_width = header.frequencies[1] - header.frequencies[0];
  }

  void read_coding(const Fields& fields) {
    const auto bits = static_cast<int>(fields.integer("nbits", 1, 32));
    if (!std::has_single_bit(static_cast<unsigned>(bits))) {
      fields.refuse(fmt::format("nbits is {}, not 1, 2, 4, 8, 16 or 32", bits));
    }
    const bool is_signed = bits >= 8 && fields.real("signed", 0) != 0;
    const Encoding whole = is_signed ? Encoding::kSigned : Encoding::kUnsigned;
    observation.coding = {bits, bits == 32 ? Encoding::kFloat : whole, false};
    const auto count = static_cast<int>(std::max<int64_t>(1, fields.integer("nifs", 0, 4, 1)));
    if (count == 3) fields.refuse("nifs is 3, not 1, 2 or 4");
    observation.polarisations = count;
    if (count > 1) observation.products = count == 2 ? products::kPowers : products::kCoherency;
  }
};

}  // namespace

constexpr FileFormat kSigproc{
    "sigproc", "SIGPROC filterbanks and time series",
    [](ByteSource& source) { return source.text(0, std::ssize(kMagic)) == kMagic; },
    [](ByteSource& source) {
      Header header(source);
      header.fields.set("header_bytes", std::to_string(header.bytes));
      return header.fields;
    },
    [](const std::shared_ptr<ByteSource>& source, bool /*plain*/) -> std::unique_ptr<SampleFile> {
      return std::make_unique<SigprocFile>(source);
    }};

}  // namespace feedhorn::pulsar
