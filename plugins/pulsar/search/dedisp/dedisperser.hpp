// Carries out a plan. Each device has its own code.
#pragma once

#include <vector>

#include "pulsar/search/dedisp/plan.hpp"

namespace feedhorn::pulsar::search {

struct DeviceSums {
  DeviceSums(const Device& device, const Sums& sums)
      : terms(device.array_of(sums.terms)),
        starts(device.array_of(sums.starts)),
        count(sums.count()) {}

  Array<Term> terms;
  Array<int32_t> starts;
  int64_t count;
};

struct DeviceBatch {
  DeviceBatch(const Device& device, const Batch& batch)
      : first_dm(batch.first_dm),
        spread(batch.spread),
        bands(device, batch.bands),
        series(device, batch.series) {}

  int64_t first_dm, spread;
  DeviceSums bands, series;
};

/// Writes series[dm * stride + time] for `samples` times, which is a multiple of kSumPiece.
void dedisperse(const Context& context, const std::vector<DeviceBatch>& batches,
                const ChannelRows& channels, int64_t samples, float* series, int64_t stride);

}  // namespace feedhorn::pulsar::search
