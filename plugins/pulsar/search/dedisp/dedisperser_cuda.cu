#include <algorithm>

#include "pulsar/search/channels/row_sums.cuh"
#include "pulsar/search/dedisp/dedisperser.hpp"

namespace feedhorn::pulsar::search {
namespace {

constexpr int kWarps = kBlockThreads / 32;

/// A warp makes 32 vectors of one sum. Neighbouring sums read nearly the same data, so the warps
/// of a block find them in its cache.
template <class In, class Out>
__global__ void __launch_bounds__(kBlockThreads)
    sum_kernel(const In* from, int from_stride, const Term* terms, const int32_t* starts, int sums,
               Out* to, int64_t to_stride) {
  const int sum = blockIdx.x * kWarps + threadIdx.y;
  if (sum >= sums) return;
  const int time = (blockIdx.y * 32 + threadIdx.x) * kThreadSamples<In>;
  constexpr int kVectors = kThreadSamples<In> / kThreadSamples<Out>;
  alignas(16) std::conditional_t<sizeof(Out) == 2, uint32_t, float> words[4 * kVectors];
  sum_rows(from + time, from_stride, terms + starts[sum], starts[sum + 1] - starts[sum], words);
  for (int i = 0; i < kVectors; ++i) {
    reinterpret_cast<uint4*>(to + sum * to_stride + time)[i] = reinterpret_cast<uint4*>(words)[i];
  }
}

template <class In, class Out>
void sum_all(const Context& context, const DeviceSums& sums, const In* from, int64_t from_stride,
             int64_t samples, Out* to, int64_t to_stride) {
  launch(context, sum_kernel<In, Out>,
         dim3(blocks_for(sums.count, kWarps), blocks_for(samples, 32 * kThreadSamples<In>)),
         dim3(32, kWarps), from, static_cast<int>(from_stride), sums.terms.data(),
         sums.starts.data(), static_cast<int>(sums.count), to, to_stride);
}

}  // namespace

void dedisperse(const Context& context, const std::vector<DeviceBatch>& batches,
                const ChannelRows& channels, int64_t samples, float* series, int64_t stride) {
  int64_t most_bands = 0;
  int64_t band_stride = 0;
  for (const DeviceBatch& batch : batches) {
    most_bands = std::max(most_bands, batch.bands.count);
    band_stride = std::max(band_stride, round_up(samples + batch.spread, kSumPiece) + 64);
  }
  with_sample_type(channels.bytes, [&]<class In>(In) {
    using Band = std::conditional_t<sizeof(In) == 1, uint16_t, float>;
    const Array<Band> bands = context.device.array<Band>(most_bands * band_stride);
    for (const DeviceBatch& batch : batches) {
      sum_all(context, batch.bands, static_cast<const In*>(channels.data), channels.stride,
              samples + batch.spread, bands.data(), band_stride);
      sum_all<Band, float>(context, batch.series, bands.data(), band_stride, samples,
                           series + batch.first_dm * stride, stride);
    }
  });
}

}  // namespace feedhorn::pulsar::search
