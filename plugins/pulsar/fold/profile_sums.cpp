#include "pulsar/fold/profile_sums.hpp"

#include <atomic>
#include <cmath>
#include <functional>
#include <span>

#include "common/parallel.hpp"

namespace feedhorn::pulsar {
namespace {

bool is_usable(float value) { return std::abs(value) < -kEmptyBin; }

/// Bins that are empty or not finite get the mean of the others. Returns whether there are others.
bool fill_bad_bins(std::span<float> profile, bool& damaged) {
  // Most profiles pass this test, which the compiler can vectorise.
  int unusual = 0;
  for (const float value : profile) unusual |= is_usable(value) ? 0 : 1;
  if (unusual == 0) return true;
  double sum = 0;
  double filled = 0;
  for (const float value : profile) {
    sum += is_usable(value) ? value : 0;
    filled += is_usable(value) ? 1 : 0;
    if (!std::isfinite(value)) std::atomic_ref<bool>{damaged}.store(true);
  }
  std::ranges::replace_if(profile, std::not_fn(is_usable),
                          static_cast<float>(sum / std::max(filled, 1.0)));
  return filled > 0;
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
  parallel_ranges(context_.host.threads(), channels_, kChannelsInJob,
                  [&](int64_t first, int64_t end, int /*thread*/) {
                    for (int64_t channel = first; channel < end; ++channel) {
                      float& weight = means.weights.data<float>()[channel];
                      weight = static_cast<float>(weights[channel] / static_cast<double>(whole));
                      for (int i = 0; i < map.outputs; ++i) {
                        const std::span profile(profiles + (i * channels_ + channel) * bins_,
                                                bins_);
                        if (!fill_bad_bins(profile, means.damaged)) weight = 0;
                      }
                    }
                  });
  return means;
}

}  // namespace feedhorn::pulsar
