#include "pulsar/fold/profile_sums.hpp"

#include <atomic>
#include <cmath>
#include <span>

#include "common/parallel.hpp"

namespace feedhorn::pulsar {
namespace {

/// Returns false, and leaves zeros, if a value is not finite.
bool fill_empty_bins(std::span<float> profile) {
  // Most profiles pass this test, which the compiler can vectorise.
  int unusual = 0;
  for (const float value : profile) unusual |= std::abs(value) < -kEmptyBin ? 0 : 1;
  if (unusual == 0) return true;
  double sum = 0;
  double filled = 0;
  for (const float value : profile) {
    sum += value == kEmptyBin ? 0 : value;
    filled += value == kEmptyBin ? 0 : 1;
  }
  std::ranges::replace(profile, kEmptyBin, static_cast<float>(sum / std::max(filled, 1.0)));
  if (!std::isfinite(sum)) std::ranges::fill(profile, 0.0F);
  return std::isfinite(sum);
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
    weights_ = device.zeroed_array<double>(channels_);
  }
  const Array<int32_t> bin_of = phases.bins_of(samples, bins_, hits_.data());
  const Binning binning{
      {samples.first - packet.meta["first_sample"].integer(), samples.count}, bin_of.data(), bins_};
  const float* weights = nullptr;
  if (stream_.is_voltages()) {
    add_voltages(context_, Voltages::of(stream_, packet), binning, sums_.data());
  } else {
    const Spectra spectra = Spectra::of(stream_, packet);
    add_spectra(context_, spectra, binning, sums_.data());
    weights = spectra.weights;
  }
  add_weights(context_, weights, channels_, samples.count, weights_.data());
}

void ProfileSums::clear() const {
  for (const Array<double>& sums : {sums_, hits_, weights_})
    context_.device.zero(sums.data(), sums.bytes());
}

MeanProfiles ProfileSums::means(const ProductMap& map, int64_t whole) const {
  constexpr int64_t kChannelsInJob = 64;
  const Device& device = context_.device;
  MeanProfiles means{host_tensor<float>(device, {map.outputs, channels_, bins_}),
                     host_tensor<float>(device, {channels_}), host_tensor<double>(device, {bins_})};
  const SumsView view{
      sums_.data(),         hits_.data(), channels_, bins_, stream_.is_voltages() ? copies_ : 0,
      stream_.polarisations};
  auto* profiles = means.profiles.data<float>();
  if (context_.stream == nullptr) {
    mean_profiles(context_, view, map, profiles);
  } else {
    const Array<float> there = device.array<float>(means.profiles.count());
    mean_profiles(context_, view, map, there.data());
    device.copy(profiles, there.data(), there.bytes(), FH_COPY_TO_HOST);
  }
  device.copy(means.hits.raw(), hits_.data(), hits_.bytes(), FH_COPY_TO_HOST);
  const std::vector<double> weights = device.download(weights_.data(), channels_);
  parallel_ranges(
      context_.host.threads(), channels_, kChannelsInJob,
      [&](int64_t first, int64_t end, int /*thread*/) {
        for (int64_t channel = first; channel < end; ++channel) {
          float& weight = means.weights.data<float>()[channel];
          weight = static_cast<float>(weights[channel] / static_cast<double>(whole));
          for (int i = 0; i < map.outputs; ++i) {
            if (fill_empty_bins(std::span(profiles + (i * channels_ + channel) * bins_, bins_)))
              continue;
            std::atomic_ref(means.damaged) = true;
            weight = 0;
          }
        }
      });
  return means;
}

}  // namespace feedhorn::pulsar
