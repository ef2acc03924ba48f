// Which channels hold interference, judged against the others.
#pragma once

#include <algorithm>
#include <cmath>

#include "pulsar/search/condition/bandpass.hpp"

namespace feedhorn::pulsar::search {

/// Whether exceeds(other) holds for three quarters of the live channels from `first` to `last`.
template <class Exceeds>
FH_PORTABLE bool exceeds_most(const ChannelMeasure* measures, int64_t channel, int64_t channels,
                              int64_t first, int64_t last, int64_t step, const Exceeds& exceeds) {
  int others = 0;
  int exceeded = 0;
  for (int64_t c = first; c <= last; c += step) {
    if (c < 0 || c >= channels || c == channel || measures[c].variance == 0) continue;
    ++others;
    exceeded += exceeds(measures[c]) ? 1 : 0;
  }
  return others >= 2 && 4 * exceeded >= 3 * others;
}

/// What a burst could cause is compared only within a sixteenth of the band to each side, so that
/// one which is broader than a 32nd of it stays, however bright. What lasts is compared with all.
FH_PORTABLE inline bool stands_out(const ChannelMeasure* measures, int64_t channel,
                                   int64_t channels, int64_t samples) {
  using Other = const ChannelMeasure&;
  const int64_t step = std::max<int64_t>(1, channels / 256);
  const int64_t reach = step * std::clamp<int64_t>(channels / 16, 2, 16);
  const auto nearby = [&](const auto& exceeds) {
    return exceeds_most(measures, channel, channels, channel - reach, channel + reach, step,
                        exceeds);
  };
  const auto anywhere = [&](const auto& exceeds) {
    return exceeds_most(measures, channel, channels, 0, channels - 1, 1 + channels / 48, exceeds);
  };
  const ChannelMeasure own = measures[channel];
  const float chance = 8 / std::sqrt(static_cast<float>(samples));
  // Interference is absent from most channels, while scintles differ only in strength: the
  // brightest of thousands has about 30 times the power that a quarter of them reach.
  const auto beyond_scintles = [&](const auto& excess, float noise) {
    return anywhere([&](Other it) { return excess(own) > 30 * (excess(it) - 2 * noise); });
  };
  const auto spikes = [](Other it) { return it.spikiness - 1; };
  const auto wander = [](Other it) { return it.wander - 1; };
  const auto correlated = [](Other it) { return it.correlation / (1.001F - it.correlation); };
  if (channels < 8) return false;
  const bool is_spiky =
      nearby([&](Other it) { return own.spikiness > (1.15F + chance) * it.spikiness; });
  const bool wanders =
      nearby([&](Other it) { return own.wander > 5 * std::max(it.wander, 1.0F); }) ||
      anywhere(
          [&](Other it) { return own.lasting_wander > 25 * std::max(it.lasting_wander, 0.5F); });
  const bool is_correlated =
      nearby([&](Other it) { return own.correlation > it.correlation + 0.05F + chance; }) ||
      anywhere([&](Other it) {
        return own.lasting_correlation > it.lasting_correlation + 0.2F + chance;
      });
  return (is_spiky && beyond_scintles(spikes, chance / 8)) ||
         (wanders && beyond_scintles(wander, 0.25F)) ||
         (is_correlated ? beyond_scintles(correlated, chance / 8)
                        : nearby([&](Other it) { return own.variance > 4 * it.variance; }));
}

}  // namespace feedhorn::pulsar::search
