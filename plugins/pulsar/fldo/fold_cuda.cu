#include "pulsar/fldo/plan.hpp"
#include "pulsar/search/channels/row_sums.cuh"

namespace feedhorn::pulsar::search {
namespace {

constexpr int kRun = kThreadSamples<uint16_t>;
/// Half of a block's threads take each strand.
constexpr int kStrandThreads = kBlockThreads / 2;
constexpr int kPiece = kRun * kStrandThreads;

__global__ void widen_kernel(const uint8_t* from, int64_t from_stride, int length, uint16_t* to,
                             int64_t stride) {
  const int at = kRun * (blockIdx.y * kBlockThreads + threadIdx.x);
  if (at >= length) return;
  const uint2 bytes = *reinterpret_cast<const uint2*>(from + blockIdx.x * from_stride + at);
  *reinterpret_cast<uint4*>(to + blockIdx.x * stride + at) = {
      __byte_perm(bytes.x, 0, 0x4140), __byte_perm(bytes.x, 0, 0x4342),
      __byte_perm(bytes.y, 0, 0x4140), __byte_perm(bytes.y, 0, 0x4342)};
}

__global__ void halve_kernel(const uint16_t* from, int length, bool average, uint16_t* to,
                             int64_t stride) {
  const int at = kRun / 2 * (blockIdx.y * kBlockThreads + threadIdx.x);
  if (at >= length) return;
  const uint4 pairs = *reinterpret_cast<const uint4*>(from + blockIdx.x * stride + 2 * at);
  const auto merged = [average](uint32_t pair) {
    const uint32_t sum = (pair & 0xffff) + (pair >> 16);
    return (average ? (sum + 1) / 2 : sum) & 0xffff;
  };
  *reinterpret_cast<uint2*>(to + blockIdx.x * stride + at) = {
      merged(pairs.x) | merged(pairs.y) << 16, merged(pairs.z) | merged(pairs.w) << 16};
}

/// Shared memory has no atomic addition of floats, so one loop may as well serve both.
__device__ void add_to(Bin& bin, float sum, float weight) {
  auto* address = reinterpret_cast<unsigned long long*>(&bin);
  unsigned long long seen = *address;
  for (unsigned long long expected = ~seen; seen != expected;) {
    expected = seen;
    const auto old = std::bit_cast<Bin>(expected);
    seen = atomicCAS(address, expected,
                     std::bit_cast<unsigned long long>(Bin{old.sum + sum, old.weight + weight}));
  }
}

/// A block folds a piece of one sub-band for one candidate, first into shared memory.
template <bool Split>
__global__ void __launch_bounds__(kBlockThreads)
    fold_kernel(FoldJob job, int first_fold, const uint16_t* rows, int stride, int64_t origin,
                int span, int available) {
  extern __shared__ Bin profile[];
  const int index = first_fold + blockIdx.x;
  const int band = blockIdx.z;
  const Fold fold = job.folds[index];
  const Strand strand =
      job.strands[(int64_t{index} * job.bands + band) * 2 + threadIdx.x / kStrandThreads];
  const int first = blockIdx.y * kPiece + threadIdx.x % kStrandThreads * kRun;
  const int count = strand.terms == 0 ? 0 : min(span, available - strand.reach);

  float sums[kRun];
  sum_rows(rows + int64_t{job.band_starts[band]} * stride + first, stride,
           job.terms + strand.first_term, first < count ? strand.terms : 0, sums);
  const float weight = strand.terms;
  const float rest = weight * job.rest(fold.level);
  const PhaseRamp ramp =
      fold.ramp(origin + (first << fold.level) - job.file_samples / 2.0 - strand.delay, kRun);

  const int piece_end = min(span, static_cast<int>(blockIdx.y + 1) * kPiece);
  for (int at = blockIdx.y * kPiece; at < piece_end;) {
    const Stretch stretch = job.stretch(fold, origin, at);
    for (int bin = threadIdx.x; bin < fold.bins; bin += kBlockThreads) profile[bin] = {};
    __syncthreads();
#pragma unroll
    for (int i = 0; i < kRun; ++i) {
      if (first + i < at || first + i >= min(count, stretch.end)) continue;
      deposit<Split>(ramp.phase + i * ramp.step, fold.bins, [&](uint32_t bin, float share) {
        add_to(profile[bin], share * (sums[i] - rest), share * weight);
      });
    }
    __syncthreads();
    Bin* to = job.cubes + fold.first_bin + (int64_t{stretch.subint} * job.bands + band) * fold.bins;
    for (int bin = threadIdx.x; bin < fold.bins; bin += kBlockThreads) {
      if (profile[bin].weight == 0) continue;
      atomicAdd(&to[bin].sum, profile[bin].sum);
      atomicAdd(&to[bin].weight, profile[bin].weight);
    }
    at = stretch.end;
  }
}

}  // namespace

void fold_span(const Context& context, const FoldPlan& plan, const FoldJob& job,
               const ChannelRows& rows, int64_t first, int64_t available) {
  const auto length = static_cast<int>(plan.span + plan.overlap);
  const int stride = length + 64;
  Array<uint16_t> binned = context.device.array<uint16_t>(job.channels * stride);
  Array<uint16_t> next = context.device.array<uint16_t>(job.channels * stride);
  launch(context, widen_kernel, dim3(job.channels, blocks_for(length, kRun * kBlockThreads)),
         kBlockThreads, static_cast<const uint8_t*>(rows.data), rows.stride, length, binned.data(),
         stride);
  int level = 0;
  for (auto group = plan.folds.begin(); group != plan.folds.end();) {
    for (; level < group->level; ++level, std::swap(binned, next)) {
      const int halved = length >> (level + 1);
      launch(context, halve_kernel,
             dim3(job.channels, blocks_for(halved, kRun / 2 * kBlockThreads)), kBlockThreads,
             binned.data(), halved, level >= kDeepestSum, next.data(), stride);
    }
    auto end = group;
    int most_bins = 0;
    for (; end != plan.folds.end() && end->level == level; ++end)
      most_bins = std::max(most_bins, end->bins);
    const auto span = static_cast<int>(plan.span >> level);
    const dim3 grid(end - group, blocks_for(span, kPiece), job.bands);
    (job.split ? fold_kernel<true>
               : fold_kernel<
                     false>)<<<grid, kBlockThreads, most_bins * sizeof(Bin), stream_of(context)>>>(
        job, group - plan.folds.begin(), binned.data(), stride, first, span,
        std::min<int64_t>(available, length) >> level);
    check_cuda(cudaGetLastError(), "launch a kernel");
    group = end;
  }
}

}  // namespace feedhorn::pulsar::search
