// Search-mode PSRFITS. CFITSIO reads the headers; the rows are read in place, by many threads.
#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <map>

#include "io/fits/fits_file.hpp"
#include "pulsar/common/dispersion.hpp"
#include "pulsar/common/text.hpp"
#include "pulsar/formats/sample_file.hpp"

namespace feedhorn::pulsar {
namespace {

constexpr int64_t kRecord = 2880;

struct Column {
  int type = 0;
  int64_t offset = 0, bytes = 0;  ///< within a row
};

/// The primary header with that of SUBINT on top, and where the table's columns lie.
struct Headers {
  explicit Headers(const ByteSource& source) : fields(source.name()) {
    if (!source.size()) source.refuse("PSRFITS cannot be read from a pipe");
    const FitsFile file = FitsFile::open(source.name());
    for (const auto& [key, value] : file.cards()) fields.set_card(key, value);
    if (!file.find_table("SUBINT")) return;
    for (const auto& [key, value] : file.cards()) {
      if (!describes_column(key)) fields.set_card(key, value);
    }
    file.call([&](fitsfile* table, int* status) {
      LONGLONG start = 0;
      int count = 0;
      fits_get_hduaddrll(table, nullptr, &start, nullptr, status);
      fits_get_num_cols(table, &count, status);
      first_row = start;
      for (int i = 0; *status == 0 && i < count; ++i) {
        const tcolumn& column = table->Fptr->tableptr[i];
        const LONGLONG end =
            i + 1 < count ? table->Fptr->tableptr[i + 1].tbcol : table->Fptr->rowlength;
        columns[upper_case(column.ttype)] = {column.tdatatype, column.tbcol, end - column.tbcol};
      }
    });
  }

  static bool describes_column(const std::string& key) {
    return key.starts_with("TTYPE") || key.starts_with("TFORM") || key.starts_with("TUNIT");
  }

  Fields fields;
  std::map<std::string, Column> columns;
  int64_t first_row = 0;
};

template <class Real>
std::vector<double> from_big_endian(std::string bytes) {
  std::vector<double> values;
  for (auto at = bytes.begin(); bytes.end() - at >= int64_t{sizeof(Real)}; at += sizeof(Real)) {
    std::reverse(at, at + sizeof(Real));
    Real value = 0;
    std::memcpy(&value, &*at, sizeof(Real));
    values.push_back(value);
  }
  return values;
}

class PsrfitsFile : public SampleFile {
 public:
  explicit PsrfitsFile(std::shared_ptr<ByteSource> source)
      : SampleFile(std::move(source)), headers_(*bytes) {
    const Fields& fields = headers_.fields;
    if (upper_case(fields.text("OBS_MODE")) != "SEARCH") {
      fields.refuse(fmt::format("OBS_MODE is '{}', but only search-mode PSRFITS is read",
                                fields.text("OBS_MODE")));
    }
    if (!headers_.columns.contains("DATA")) {
      fields.refuse("it has no SUBINT table with DATA, or is cut short before it");
    }
    Observation& it = observation;
    fields.read_setup(it);
    if (const double dm = parse_real(fields.text("CHAN_DM")).value_or(0); dm > 0) it.dm = dm;
    fields.read_position("RA", "DEC", it);
    it.sample_time = fields.real("TBIN");
    read_coding();
    count_rows();
    read_band();
    check_observation();
    read_times();
  }

  std::optional<Stretch> next(int64_t /*wanted*/) override {
    if (row_ == rows_ || (row_ == rows_ - 1 && last_row_samples_ == 0)) return std::nullopt;
    const int64_t row = row_++;
    Stretch stretch{slots_[row] * row_samples_, row_ == rows_ ? last_row_samples_ : row_samples_,
                    offset_of("DATA", row)};
    const int64_t channels = observation.channels();
    stretch.scales = spread("DAT_SCL", row, channels * observation.polarisations, 1);
    stretch.offsets = spread("DAT_OFFS", row, channels * observation.polarisations, 0);
    stretch.weights = spread("DAT_WTS", row, channels, 1);
    bool plain = true;
    for (size_t i = 0; i < stretch.scales.size(); ++i) {
      float& scale = stretch.scales[i];
      float& offset = stretch.offsets[i];
      float& weight = stretch.weights[i % channels];
      offset -= zero_ * scale;
      if (!std::isfinite(offset) || !std::isfinite(weight) || weight < 0)
        scale = offset = weight = 0;
      plain = plain && scale == 1 && offset == 0 && weight == 1;
    }
    if (plain) stretch.scales = stretch.offsets = stretch.weights = {};
    return stretch;
  }

  void rewind() override { row_ = 0; }

 private:
  int64_t offset_of(const std::string& column, int64_t row) const {
    return headers_.first_row + row * row_bytes_ + headers_.columns.at(column).offset;
  }

  /// Empty if there is no such column.
  std::vector<double> numbers(const std::string& name, int64_t row) const {
    const auto found = headers_.columns.find(name);
    if (found == headers_.columns.end()) return {};
    const Column& column = found->second;
    if ((column.type != TFLOAT && column.type != TDOUBLE) || column.bytes > 32 * kMostChannels) {
      bytes->refuse(fmt::format("its column {} is not a list of real numbers", name));
    }
    std::string cell = bytes->text(offset_of(name, row), column.bytes);
    return column.type == TFLOAT ? from_big_endian<float>(std::move(cell))
                                 : from_big_endian<double>(std::move(cell));
  }

  /// Some files give one value for all polarisations of a channel.
  std::vector<float> spread(const std::string& name, int64_t row, int64_t count,
                            float fallback) const {
    const std::vector<double> given = numbers(name, row);
    std::vector<float> values(count, fallback);
    if (given.empty()) return values;
    if (std::ssize(given) < count && std::ssize(given) != observation.channels()) {
      bytes->refuse(fmt::format("{} has {} values in a row, not {}", name, given.size(), count));
    }
    for (size_t i = 0; i < values.size(); ++i)
      values[i] = static_cast<float>(given[i % given.size()]);
    return values;
  }

  void read_coding() {
    const Fields& fields = headers_.fields;
    const auto bits = static_cast<int>(fields.integer("NBITS", 1, 32));
    const int type = headers_.columns.at("DATA").type;
    if (!std::has_single_bit(static_cast<unsigned>(bits)) || (bits == 32) != (type == TFLOAT)) {
      fields.refuse(fmt::format("NBITS is {}, which does not suit its DATA column", bits));
    }
    const bool is_signed = fields.real("SIGNINT", 0) != 0 || (bits == 16 && type == TSHORT);
    const Encoding whole = is_signed ? Encoding::kSigned : Encoding::kUnsigned;
    observation.coding = {bits, bits == 32 ? Encoding::kFloat : whole, bits < 8};
    big_endian = bits > 8;
    zero_ = static_cast<float>(fields.real("ZERO_OFF", 0));

    const auto count = static_cast<int>(fields.integer("NPOL", 1, 4));
    if (count == 3) fields.refuse("NPOL is 3, not 1, 2 or 4");
    observation.polarisations = count;
    const std::string named = upper_case(fields.text("POL_TYPE"));
    if (count == 2) observation.products = products::kPowers;
    if (count == 4) {
      const bool stokes = named == products::kStokes || named == "STOKE" || named == "STOKES";
      observation.products = stokes ? products::kStokes : products::kCoherency;
    }
  }

  void count_rows() {
    const Fields& fields = headers_.fields;
    row_bytes_ = fields.integer("NAXIS1", 1, kMostSamples);
    const int64_t promised = fields.integer("NAXIS2", 0, kMostSamples);
    rows_ = std::min(promised, bytes->available(headers_.first_row, INT64_MAX) / row_bytes_);
    if (rows_ == 0) throw NoSamples(*bytes, "it has no whole row of data");
    if (rows_ < promised) {
      warn(fmt::format("the file is cut short: {} of its {} rows are used", rows_, promised));
    }
  }

  void read_band() {
    const Fields& fields = headers_.fields;
    const int64_t channels = fields.integer("NCHAN", 1, kMostChannels);
    const std::vector<double> given = numbers("DAT_FREQ", 0);
    if (std::ssize(given) < channels) fields.refuse("DAT_FREQ has fewer than NCHAN values");
    for (int64_t i = 0; i < channels; ++i) observation.frequencies.push_back(given[i] * kMegahertz);
    observation.channel_width =
        kMegahertz * (channels == 1
                          ? fields.real("CHAN_BW", 0)
                          : (given[channels - 1] - given[0]) / static_cast<double>(channels - 1));
    row_samples_ = fields.integer("NSBLK", 1, INT32_MAX);
    spectrum_bytes_ = channels * observation.polarisations * observation.coding.bits / 8;
    if (headers_.columns.at("DATA").bytes < row_samples_ * spectrum_bytes_) {
      fields.refuse("its DATA column is smaller than NSBLK, NPOL, NCHAN and NBITS imply");
    }
  }

  /// OFFS_SUB reveals missing rows. Where it is absent or stands still, rows follow each other.
  void read_times() {
    const Fields& fields = headers_.fields;
    const double row_time = static_cast<double>(row_samples_) * observation.sample_time;
    const auto rows_after = [&](int64_t row, double time) -> int64_t {
      const std::vector<double> middle = numbers("OFFS_SUB", row);
      const double count = middle.empty() ? 0 : std::round((middle[0] - time) / row_time);
      if (count * static_cast<double>(row_samples_) > double{kMostSamples} ||
          count * row_time > 1e10) {
        fields.refuse(fmt::format("OFFS_SUB of row {} is {} s", row + 1, middle[0]));
      }
      return count > 0 ? static_cast<int64_t>(count) : 0;
    };
    const int64_t by_time = rows_after(0, row_time / 2);
    const int64_t before = std::max(by_time, fields.integer("NSUBOFFS", 0, INT32_MAX, 0));
    observation.start = fields.start() + static_cast<double>(before) * row_time;
    const std::vector<double> first = numbers("OFFS_SUB", 0);
    slots_ = {0};
    for (int64_t row = 1; row < rows_; ++row) {
      slots_.push_back(std::max(slots_.back() + 1, first.empty() ? 0 : rows_after(row, first[0])));
    }
    last_row_samples_ = samples_in_last_row(before);
    observation.samples = slots_.back() * row_samples_ + last_row_samples_;
  }

  /// The last row may be filled up with zeros.
  int64_t samples_in_last_row(int64_t rows_before) const {
    constexpr int64_t kTellingBytes = 16;
    const double total = headers_.fields.real("NSTOT", 0);
    for (const int64_t earlier : {rows_ - 1, rows_ - 1 + rows_before}) {
      const double left = total - static_cast<double>(earlier) * static_cast<double>(row_samples_);
      if (left >= 1 && left < static_cast<double>(row_samples_)) return static_cast<int64_t>(left);
    }
    int64_t samples = row_samples_;
    while (spectrum_bytes_ >= kTellingBytes && samples > 0) {
      const std::string spectrum = bytes->text(
          offset_of("DATA", rows_ - 1) + (samples - 1) * spectrum_bytes_, spectrum_bytes_);
      if (spectrum.find_first_not_of('\0') != std::string::npos) break;
      --samples;
    }
    return samples;
  }

  Headers headers_;
  int64_t row_bytes_ = 0, spectrum_bytes_ = 0;
  int64_t rows_ = 0, row_samples_ = 0, last_row_samples_ = 0;
  std::vector<int64_t> slots_;  ///< each row's place on the time axis
  float zero_ = 0;
  int64_t row_ = 0;
};

}  // namespace

constexpr FileFormat kPsrfits{
    "psrfits", "PSRFITS: the data of search mode, and the headers of any mode",
    [](ByteSource& source) {
      const std::string start = source.text(0, 4 * kRecord);
      return start.starts_with("SIMPLE  =") &&
             (start.find("FITSTYPE= 'PSRFITS") != std::string::npos ||
              start.find("OBS_MODE= 'SEARCH") != std::string::npos);
    },
    [](ByteSource& source) { return Headers(source).fields; },
    [](const std::shared_ptr<ByteSource>& source, bool /*plain*/) -> std::unique_ptr<SampleFile> {
      return std::make_unique<PsrfitsFile>(source);
    }};

}  // namespace feedhorn::pulsar
