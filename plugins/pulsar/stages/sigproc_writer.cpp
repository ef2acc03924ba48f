#include "pulsar/stages/sigproc_writer.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cerrno>
#include <cmath>
#include <cstring>

#include "common/sky_text.hpp"
#include "pulsar/common/dispersion.hpp"
#include "pulsar/common/telescopes.hpp"

namespace feedhorn::pulsar {
namespace {

constexpr int64_t kLevelSpectra = 2048;
constexpr float kMeanCode = 128;
constexpr float kCodesPerSigma = 16;
constexpr double kMostGapBytes = 0x1p36;

/// As hhmmss.s or ddmmss.s.
double packed_angle(double value) {
  std::string text = sexagesimal_text(value, true);
  std::erase(text, ':');
  return parse_real(text).value_or(0);
}

}  // namespace

SigprocWriter::SigprocWriter(const std::string& temporary, std::string name,
                             const Observation& stream, int64_t first_sample, int bits)
    : file_(temporary, std::ios::binary),
      name_(std::move(name)),
      bits_(bits),
      channels_(stream.channels()),
      columns_(channels_ * stream.polarisations),
      reversed_(stream.channel_width > 0),
      next_(first_sample) {
  write_header(stream);
  check();
}

void SigprocWriter::check() const {
  if (!file_) throw Error(fmt::format("cannot write {}: {}", name_, std::strerror(errno)));
}

void SigprocWriter::write_header(const Observation& stream) {
  const auto number = [&](auto value) {
    file_.write(reinterpret_cast<const char*>(&value), sizeof(value));
  };
  const auto text = [&](const std::string& value) {
    number(static_cast<int32_t>(value.size()));
    file_ << value;
  };
  const auto field = [&](const char* key, auto value) {
    text(key);
    number(value);
  };
  const Telescope* telescope = find_telescope(stream.telescope);
  text("HEADER_START");
  text("source_name");
  text(stream.source.empty() ? "unknown" : stream.source.substr(0, 79));
  field("telescope_id", telescope == nullptr ? 0 : telescope->sigproc_id);
  field("machine_id", 0);
  field("data_type", 1);
  if (stream.barycentric) field("barycentric", 1);
  field("src_raj", packed_angle(right_ascension_degrees(stream.ra) / 15));
  field("src_dej", packed_angle(stream.dec / units::kDegree));
  field("fch1", std::ranges::max(stream.frequencies) / kMegahertz);
  field("foff", -std::abs(stream.channel_width) / kMegahertz);
  field("nchans", static_cast<int32_t>(channels_));
  field("nbits", bits_);
  field("nifs", stream.polarisations);
  field("tstart", stream.time_of(static_cast<double>(next_)).days());
  field("tsamp", stream.sample_time);
  if (stream.dm) field("refdm", *stream.dm);
  text("HEADER_END");
}

void SigprocWriter::fix_levels() {
  if (!means_.empty()) return;
  const int64_t count = std::min(kLevelSpectra, std::ssize(held_) / columns_);
  for (int64_t column = 0; column < columns_; ++column) {
    double sum = 0;
    double squares = 0;
    for (int64_t i = 0; i < count; ++i) sum += held_[i * columns_ + column];
    const double mean = sum / static_cast<double>(count);
    for (int64_t i = 0; i < count; ++i) squares += std::pow(held_[i * columns_ + column] - mean, 2);
    const double sigma = std::sqrt(squares / static_cast<double>(count));
    means_.push_back(static_cast<float>(mean));
    gains_.push_back(sigma > 0 ? static_cast<float>(kCodesPerSigma / sigma) : 0);
  }
  write(std::exchange(held_, {}));
}

void SigprocWriter::write(std::span<const float> spectra) {
  std::vector<float> row(columns_);
  std::vector<uint8_t> codes(columns_);
  for (; !spectra.empty(); spectra = spectra.subspan(columns_)) {
    std::copy_n(spectra.begin(), columns_, row.begin());
    for (int64_t i = 0; bits_ == 8 && i < columns_; ++i) {
      const float code = (row[i] - means_[i]) * gains_[i] + kMeanCode + 0.5F;
      row[i] = code > 0 ? std::min(code, 255.0F) : 0;
    }
    for (auto at = row.begin(); reversed_ && at != row.end(); at += channels_) {
      std::reverse(at, at + channels_);
    }
    if (bits_ == 8) std::ranges::copy(row, codes.begin());
    const void* bytes = bits_ == 8 ? static_cast<void*>(codes.data()) : row.data();
    file_.write(static_cast<const char*>(bytes), columns_ * bits_ / 8);
  }
  check();
}

void SigprocWriter::add(int64_t first_sample, std::span<const float> spectra) {
  if (static_cast<double>(first_sample - next_) * static_cast<double>(columns_ * bits_) / 8 >
      kMostGapBytes) {
    throw BadInput(
        fmt::format("{}: a gap of {} samples is too long to fill", name_, first_sample - next_));
  }
  if (first_sample > next_) fix_levels();
  for (; next_ < first_sample; ++next_) write(means_);
  next_ += std::ssize(spectra) / columns_;
  if (!means_.empty()) return write(spectra);
  held_.insert(held_.end(), spectra.begin(), spectra.end());
  if (std::ssize(held_) >= kLevelSpectra * columns_) fix_levels();
}

void SigprocWriter::close() {
  fix_levels();
  file_.close();
  check();
}

}  // namespace feedhorn::pulsar
