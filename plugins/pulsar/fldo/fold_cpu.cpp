#include <array>
#include <bit>

#include "common/parallel.hpp"
#include "pulsar/fldo/plan.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "pulsar/fldo/fold_cpu.cpp"
#include <hwy/foreach_target.h>

#include "pulsar/search/channels/row_sums-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace feedhorn::pulsar::search::HWY_NAMESPACE {

/// One level of one sub-band, for a stretch of time that fits the cache.
struct Tile {
  uint16_t* rows;
  int64_t stride;
  int band;
  int64_t first, samples, available;  ///< in samples of the file
};

void widen(const uint8_t* HWY_RESTRICT from, int64_t count, uint16_t* HWY_RESTRICT to) {
  for (int64_t i = 0; i < count; ++i) to[i] = from[i];
}

/// In place. It may work on a vector more than `count` needs.
void halve(uint16_t* row, int64_t count, bool average) {
  const hn::ScalableTag<uint16_t> d;
  const auto lanes = static_cast<int64_t>(hn::Lanes(d));
  for (int64_t i = 0; i < count; i += lanes) {
    const auto lower = hn::LoadU(d, row + 2 * i);
    const auto upper = hn::LoadU(d, row + 2 * i + lanes);
    const auto even = hn::ConcatEven(d, upper, lower);
    const auto odd = hn::ConcatOdd(d, upper, lower);
    hn::StoreU(average ? hn::AverageRound(even, odd) : hn::Add(even, odd), d, row + i);
  }
}

template <bool Split>
HWY_INLINE void fold_samples(const float* sums, int count, float rest, float weight, PhaseRamp ramp,
                             uint32_t bins, Bin* profile) {
  const hn::Full64<float> pair;
  const auto scale = hn::OddEven(hn::Zero(pair), hn::Set(pair, 1));
  const auto offset = hn::OddEven(hn::Set(pair, weight), hn::Set(pair, -rest));
  for (int i = 0; i < count; ++i, ramp.phase += ramp.step) {
    const auto sample = hn::MulAdd(hn::Set(pair, sums[i]), scale, offset);
    deposit<Split>(ramp.phase, bins, [&](uint32_t bin, float share) HWY_ATTR {
      float* to = &profile[bin].sum;
      const auto part = Split ? hn::Mul(sample, hn::Set(pair, share)) : sample;
      hn::StoreU(hn::Add(hn::LoadU(pair, to), part), pair, to);
    });
  }
}

void fold_strand(const FoldJob& job, const Fold& fold, const Strand& strand, const Tile& tile) {
  const auto count = static_cast<int32_t>(
      std::min(tile.samples >> fold.level, (tile.available >> fold.level) - strand.reach));
  const Term* terms = job.terms + strand.first_term;
  const auto weight = static_cast<float>(strand.terms);
  const double u = static_cast<double>(tile.first) - job.file_samples / 2.0 - strand.delay;
  alignas(64) std::array<float, kSumPiece> sums;
  for (int32_t at = 0; at < count;) {
    const Stretch stretch = job.stretch(fold, tile.first, at);
    const int32_t length = std::min({count - at, stretch.end - at, int32_t{kSumPiece}});
    sum_rows(tile.rows + at, tile.stride, terms, terms + strand.terms, length, sums.data());
    (job.split
         ? fold_samples<true>
         : fold_samples<false>)(sums.data(), length, weight * job.rest(fold.level), weight,
                                fold.ramp(u + (at << fold.level), length), fold.bins,
                                job.cubes + fold.first_bin +
                                    (int64_t{stretch.subint} * job.bands + tile.band) * fold.bins);
    at += length;
  }
}

void fold_tile(const FoldJob& job, int64_t folds, const uint8_t* channels, int64_t stride,
               const Tile& tile) {
  const int64_t rows = job.band_starts[tile.band + 1] - job.band_starts[tile.band];
  const int64_t length = tile.samples + job.overlap;
  for (int64_t row = 0; row < rows; ++row) {
    widen(channels + (job.band_starts[tile.band] + row) * stride, length,
          tile.rows + row * tile.stride);
  }
  int level = 0;
  for (int64_t i = 0; i < folds; ++i) {
    for (; level < job.folds[i].level; ++level) {
      for (int64_t row = 0; row < rows; ++row)
        halve(tile.rows + row * tile.stride, length >> (level + 1), level >= kDeepestSum);
    }
    for (const int half : {0, 1}) {
      const Strand& strand = job.strands[(i * job.bands + tile.band) * 2 + half];
      if (strand.terms > 0) fold_strand(job, job.folds[i], strand, tile);
    }
  }
}

void fold_band(const FoldPlan& plan, const FoldJob& job, const ChannelRows& rows, int band,
               int64_t first, int64_t available, int64_t samples, uint16_t* scratch,
               int64_t stride) {
  for (int64_t at = 0; at < std::min(plan.span, available); at += samples) {
    fold_tile(job, std::ssize(plan.folds), static_cast<const uint8_t*>(rows.data) + at, rows.stride,
              {scratch, stride, band, first + at, samples, available - at});
  }
}

}  // namespace feedhorn::pulsar::search::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace feedhorn::pulsar::search {
namespace {

HWY_EXPORT(fold_band);

}  // namespace

void fold_span(const Context& context, const FoldPlan& plan, const FoldJob& job,
               const ChannelRows& rows, int64_t first, int64_t available) {
  const int64_t tile =
      std::clamp<int64_t>(std::bit_ceil<uint64_t>(2 * plan.overlap), 1 << kDeepestLevel, plan.span);
  const int64_t stride = tile + plan.overlap + kSumPiece + 32;
  const int64_t size = divide_up(job.channels, job.bands) * stride;
  const int threads = std::min(context.host.threads(), job.bands);
  const auto scratch = context.device.array<uint16_t>(threads * size);
  parallel_jobs(threads, job.bands, [&](int64_t band, int thread) {
    HWY_DYNAMIC_DISPATCH(fold_band)
    (plan, job, rows, static_cast<int>(band), first, available, tile, &scratch[thread * size],
     stride);
  });
}

}  // namespace feedhorn::pulsar::search
#endif
