#include "common/launch.cuh"
#include "pulsar/search/condition/kernels.hpp"

namespace feedhorn::pulsar::search {
namespace {

constexpr int kWarps = kBlockThreads / 32;

template <class T>
__global__ void measure_kernel(const T* __restrict__ data, const uint8_t* __restrict__ lost,
                               int samples, int64_t channels, float* moments) {
  const int64_t c = global_thread();
  if (c >= channels) return;
  data += int64_t{blockIdx.y} * samples * channels + c;
  lost += blockIdx.y * samples;
  float sums[kMoments] = {};
  float last = 0;
#pragma unroll 16
  for (int t = 0; t < samples; ++t) {
    const float value = data[t * channels];
    if (lost[t] == 0) add_sample(value, sums, last);
  }
  for (int i = 0; i < kMoments; ++i) moments[(blockIdx.y * kMoments + i) * channels + c] = sums[i];
}

/// A warp takes a spectrum.
template <class T>
__global__ void correct_kernel(const T* __restrict__ data, const uint8_t* lost, int samples,
                               int channels, Correction correction, bool zero_dm,
                               uint8_t* __restrict__ to) {
  const int time = blockIdx.x * kWarps + threadIdx.y;
  if (time >= samples) return;
  data += int64_t{time} * channels;
  to += int64_t{time} * channels;
  const bool is_lost = lost[time] != 0;
  const float position = ramp_position(time, samples);
  const auto scaled = [&](int c) {
    const float y = data[c] * __ldg(correction.gain + c) +
                    (__ldg(correction.offset + c) + position * __ldg(correction.ramp + c));
    return is_lost || !isfinite(y) ? correction.rest[c] : fminf(fmaxf(y, -kWildest), kWildest);
  };
  const auto mean_below = [&](float limit) {
    float sum = 0;
    int count = 0;
    for (int c = threadIdx.x; c < channels; c += 32) {
      const float excess = scaled(c) - kRestLevel;
      if (correction.gain[c] == 0 || excess >= limit) continue;
      sum += excess;
      ++count;
    }
    for (int lane = 16; lane > 0; lane /= 2) sum += __shfl_xor_sync(~0U, sum, lane);
    return sum / max(1, __reduce_add_sync(~0U, count));
  };
  const float mean = zero_dm && !is_lost ? mean_below(mean_below(INFINITY) + kBurstExcess) : 0;
#pragma unroll 8
  for (int c = threadIdx.x; c < channels; c += 32) {
    const float y = scaled(c) - (__ldg(correction.gain + c) != 0 ? mean : 0);
    to[c] = min(__float2uint_rn(y), 255U);
  }
}

}  // namespace

void measure_cells(const Context& context, const Block& block, const uint8_t* lost, int cells,
                   float* moments) {
  with_sample_type(block.bytes, [&]<class T>(T) {
    launch(context, measure_kernel<T>, dim3(blocks_for(block.channels), cells), kBlockThreads,
           static_cast<const T*>(block.data), lost, static_cast<int>(block.samples / cells),
           block.channels, moments);
  });
}

void correct(const Context& context, const Block& block, const uint8_t* lost,
             const Correction& correction, bool zero_dm, uint8_t* to) {
  with_sample_type(block.bytes, [&]<class T>(T) {
    launch(context, correct_kernel<T>, blocks_for(block.samples, kWarps), dim3(32, kWarps),
           static_cast<const T*>(block.data), lost, static_cast<int>(block.samples),
           static_cast<int>(block.channels), correction, zero_dm, to);
  });
}

}  // namespace feedhorn::pulsar::search
