#include <algorithm>

#include "common/parallel.hpp"
#include "pulsar/search/dedisp/dedisperser.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "pulsar/search/dedisp/dedisperser_cpu.cpp"
#include <hwy/foreach_target.h>

#include "pulsar/search/channels/row_sums-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace feedhorn::pulsar::search::HWY_NAMESPACE {

template <class In, class Out>
void sum_all(const DeviceSums& sums, const In* from, int64_t from_stride, int64_t samples, Out* to,
             int64_t to_stride) {
  const Term* terms = sums.terms.data();
  for (int64_t i = 0; i < sums.count; ++i) {
    sum_rows(from, from_stride, terms + sums.starts[i], terms + sums.starts[i + 1], samples,
             to + i * to_stride);
  }
}

template <class In, class Band>
void both_steps(const DeviceBatch& batch, const In* channels, int64_t channel_stride,
                int64_t samples, Band* bands, int64_t band_stride, float* series, int64_t stride) {
  sum_all(batch.bands, channels, channel_stride, samples + batch.spread, bands, band_stride);
  sum_all(batch.series, bands, band_stride, samples, series, stride);
}

void dedisperse_tile(const DeviceBatch& batch, const ChannelRows& channels, int64_t first,
                     int64_t samples, void* bands, int64_t band_stride, float* series,
                     int64_t stride) {
  if (channels.bytes) {
    both_steps(batch, static_cast<const uint8_t*>(channels.data) + first, channels.stride, samples,
               static_cast<uint16_t*>(bands), band_stride, series, stride);
  } else {
    both_steps(batch, static_cast<const float*>(channels.data) + first, channels.stride, samples,
               static_cast<float*>(bands), band_stride, series, stride);
  }
}

}  // namespace feedhorn::pulsar::search::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace feedhorn::pulsar::search {
namespace {

HWY_EXPORT(dedisperse_tile);

/// The sub-bands that a set of DMs shares then stay in the second-level cache.
constexpr int64_t kTile = 2048;

}  // namespace

void dedisperse(const Context& context, const std::vector<DeviceBatch>& batches,
                const ChannelRows& channels, int64_t samples, float* series, int64_t stride) {
  int64_t bands = 0;
  int64_t band_stride = 0;
  for (const DeviceBatch& batch : batches) {
    bands = std::max(bands, batch.bands.count);
    band_stride = std::max(band_stride, round_up(kTile + batch.spread, kSumPiece) + 32);
  }
  const int64_t thread_bytes = bands * band_stride * (channels.bytes ? 2 : 4);
  const auto scratch = context.device.array<uint8_t>(context.host.threads() * thread_bytes);
  const int64_t tiles = divide_up(samples, kTile);
  parallel_jobs(context.host.threads(), tiles * std::ssize(batches), [&](int64_t job, int thread) {
    const DeviceBatch& batch = batches[job % batches.size()];
    const int64_t first = job / std::ssize(batches) * kTile;
    HWY_DYNAMIC_DISPATCH(dedisperse_tile)
    (batch, channels, first, std::min(kTile, samples - first), &scratch[thread * thread_bytes],
     band_stride, series + batch.first_dm * stride + first, stride);
  });
}

}  // namespace feedhorn::pulsar::search
#endif
