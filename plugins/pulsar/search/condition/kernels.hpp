// The passes of `condition` over a block. Each device has its own code.
#pragma once

#include <cmath>

#include "pulsar/search/channels/kernels.hpp"
#include "pulsar/search/flagging/channel_measures.hpp"

namespace feedhorn::pulsar::search {

/// The conditioned bytes reach from 10 standard deviations below the mean to 31 above it.
inline constexpr float kRestLevel = 64;
inline constexpr float kNoiseLevel = 6;

/// Writes moments[cell][Moment][channel], leaving out the spectra that are `lost`.
void measure_cells(const Context& context, const Block& block, const uint8_t* lost, int cells,
                   float* moments);

/// Each is a row of channels. A sample x becomes x gain + offset + ramp_position() ramp.
struct Correction {
  float *gain, *offset, *ramp;
  float* rest;  ///< stands in for what is missing
};

inline constexpr int64_t kRampStep = 64;

FH_PORTABLE inline float ramp_position(int64_t time, int64_t samples) {
  return static_cast<float>(time - time % kRampStep) / static_cast<float>(samples);
}

/// Keeps one wild sample from swamping the mean of its spectrum.
inline constexpr float kWildest = 4096;

/// A spectrum's mean leaves out what lies this far above its plain mean. A bright burst would
/// otherwise dig a trough in all other channels.
inline constexpr float kBurstExcess = 3.5F * kNoiseLevel;

/// `zero_dm` also takes each spectrum's mean off the channels that have gain.
void correct(const Context& context, const Block& block, const uint8_t* lost,
             const Correction& correction, bool zero_dm, uint8_t* to);

}  // namespace feedhorn::pulsar::search
