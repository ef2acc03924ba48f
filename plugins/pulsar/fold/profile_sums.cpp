#include "pulsar/fold/profile_sums.hpp"

#include <atomic>
#include <cmath>
#include <span>

#include "common/parallel.hpp"

namespace feedhorn::pulsar {
namespace {

/// Returns false, and leaves zeros, if a value is not finite.
bool fill_empty_bins(std::span<float> profile, const std::vector<double>& weights) {
  double sum = 0;
  double filled = 0;
  for (size_t bin = 0; bin < profile.size(); ++bin) {
    sum += profile[bin];
    filled += weights[bin] > 0 ? 1 : 0;
  }
  if (!std::isfinite(sum)) {
    std::ranges::fill(profile, 0.0F);
    return false;
  }
  for (size_t bin = 0; filled > 0 && bin < profile.size(); ++bin) {
    if (weights[bin] <= 0) profile[bin] = static_cast<float>(sum / filled);
  }
  return true;
}

}  // namespace

ProfileSums::ProfileSums(const Context& context, Observation stream, int64_t bins)
    : context_(context),
      stream_(std::move(stream)),
      bins_(bins),
      channels_(stream_.share.count),
      copies_(copies_of_voltage_sums(context, channels_)) {}

int64_t ProfileSums::count() const {
  return channels_ * bins_ * (stream_.is_voltages() ? 4 * copies_ : stream_.polarisations + 1);
}

void ProfileSums::add(const Packet& packet, Share samples, PhaseTable& phases) {
  const Device& device = context_.device;
  if (hits_.size() == 0) {
    sums_ = device.zeroed_array<double>(count());
    hits_ = device.zeroed_array<double>(bins_);
  }
  const Array<int32_t> bin_of = phases.bins_of(samples, bins_, hits_.data());
  const Binning binning{{samples.first - packet.meta["first_sample"].integer(), samples.count}, bin_of.data(), bins_};
if (stream_.is_voltages()) {
    add_voltages(context_, Voltages::of(stream_, packet), binning, sums_.data());
  } else {
    add_spectra(context_, Spectra::of(stream_, packet), binning, sums_.data());
  }
}

double ProfileSums::read_bin(const std::vector<double>& sums, int64_t channel, int64_t bin,
                             double hits, std::array<double, 4>& products) const {
  if (stream_.is_voltages()) {
    for (int64_t copy = 0; copy < copies_; ++copy) {
      const double* from = &sums[((copy * channels_ + channel) * bins_ + bin) * 4];
      for (int i = 0; i < 4; ++i) products[i] += from[i];
    }
    return hits;
  }
  const double* planes = &sums[bin * (stream_.polarisations + 1) * channels_ + channel];
  for (int i = 0; i < stream_.polarisations; ++i) products[i] = planes[i * channels_];
  return planes[stream_.polarisations * channels_];
}

void ProfileSums::clear() const {
  context_.device.zero(sums_.data(), sums_.bytes());
  context_.device.zero(hits_.data(), hits_.bytes());
}

MeanProfiles ProfileSums::means(const ProductMap& map) const {
  constexpr int64_t kChannelsInJob = 64;
  const Device& device = context_.device;
  const std::vector<double> sums = device.download(sums_.data(), sums_.size());
  MeanProfiles means{std::vector<float>(channels_ * map.outputs * bins_),
                     std::vector<float>(channels_), device.download(hits_.data(), bins_)};
  const auto take_channel = [&](int64_t channel, std::vector<double>& weights) {
    float* profiles = &means.values[channel * map.outputs * bins_];
    double total = 0;
    for (int64_t bin = 0; bin < bins_; ++bin) {
      std::array<double, 4> products{};
      total += weights[bin] = read_bin(sums, channel, bin, means.hits[bin], products);
      for (int i = 0; weights[bin] > 0 && i < map.outputs; ++i) {
        profiles[i * bins_ + bin] = static_cast<float>(map.apply(i, products) / weights[bin]);
      }
    }
    for (int i = 0; i < map.outputs; ++i) {
      if (fill_empty_bins({profiles + i * bins_, profiles + (i + 1) * bins_}, weights)) continue;
      std::atomic_ref(means.damaged) = true;
      total = 0;
    }
    means.weights[channel] = static_cast<float>(total);
  };
  parallel_ranges(context_.host.threads(), channels_, kChannelsInJob,
                  [&](int64_t first, int64_t end, int /*thread*/) {
                    std::vector<double> weights(bins_);
                    for (int64_t channel = first; channel < end; ++channel)
                      take_channel(channel, weights);
                  });
  return means;
}

}  // namespace feedhorn::pulsar
