#include "pulsar/fldo/profile_sums.hpp"

#include <array>
#include <numeric>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "pulsar/fldo/profile_sums.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace feedhorn::pulsar::search::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

using Floats = hn::ScalableTag<float>;
constexpr int kLanes = HWY_LANES(float);

HWY_INLINE float total(hn::Vec<Floats> values) {
  return hn::GetLane(hn::SumOfLanes(Floats(), values));
}

/// Those of the `count` values from `at` that a vector holds, and zeros.
HWY_INLINE hn::Vec<Floats> load_part(const float* values, int at, int count) {
  return hn::IfThenElseZero(hn::FirstN(Floats(), count - at), hn::LoadU(Floats(), values + at));
}

HWY_INLINE float sum_of(const float* values, int count) {
  auto sums = hn::Zero(Floats());
  for (int at = 0; at < count; at += kLanes) sums = hn::Add(sums, load_part(values, at, count));
  return total(sums);
}

FoldNoise noise_of(const float* sums, const float* weights, int count, bool split) {
  const Floats d;
  const float weight = sum_of(weights, count);
  if (weight <= 0) return {};
  const auto mean = hn::Set(d, sum_of(sums, count) / weight);

  const auto products = [&](int lag) HWY_ATTR {
    auto residuals = hn::Zero(d);
    auto shares = hn::Zero(d);
    for (int at = 0; at < count - lag; at += kLanes) {
      const auto first = load_part(weights, at, count - lag);
      const auto second = load_part(weights + lag, at, count - lag);
      residuals = hn::MulAdd(hn::NegMulAdd(first, mean, load_part(sums, at, count - lag)),
                             hn::NegMulAdd(second, mean, load_part(sums + lag, at, count - lag)),
                             residuals);
      shares = hn::MulAdd(first, second, shares);
    }
    return LagProducts{total(residuals) / weight, total(shares) / weight / weight};
  };
  return noise_from(products, count, split);
}

FoldNoise centre_all(const Bin* cube, int64_t profiles, bool split, Rings& centred) {
  const int bins = centred.bins();
  Rings work(1, bins);
  float* weights = work[0];
  FoldNoise noise;
  for (int64_t p = 0; p < profiles; ++p, cube += bins) {
    float* sums = centred[p];
    for (int b = 0; b < bins; ++b) {
      sums[b] = cube[b].sum;
      weights[b] = cube[b].weight;
    }
    const float weight = sum_of(weights, bins);
    const float mean = weight > 0 ? sum_of(sums, bins) / weight : 0;
    for (int b = 0; b < bins; ++b) sums[b] -= mean * weights[b];
    centred.close(p);
    work.close(0);
    const int start = lowest_half([sums](int bin) { return sums[bin]; }, bins);
    const FoldNoise own = noise_of(sums + start, weights + start, noise_bins(bins), split);
    noise.add(own, weight);
  }
  return noise.mean();
}

void add_rows(const Rings& rows, int64_t first, int64_t step, std::span<const int> shifts,
              float* to) {
  const Floats d;
  constexpr int kVectors = 4;
  const int64_t stride = step * 2 * rows.bins();
  for (int at = 0; at < rows.bins(); at += kVectors * kLanes) {
    std::array<hn::Vec<Floats>, kVectors> sums;
    sums.fill(hn::Zero(d));
    for (int64_t i = 0; i < std::ssize(shifts); ++i) {
      const float* from = rows[first] + i * stride + shifts[i] + at;
      for (int v = 0; v < kVectors; ++v)
        sums[v] = hn::Add(sums[v], hn::LoadU(d, from + v * kLanes));
    }
    for (int v = 0; v < kVectors; ++v) hn::StoreU(sums[v], d, to + at + v * kLanes);
  }
}

void score_trials(const Rings& rows, int64_t first, int count, std::span<const uint8_t> shifts,
                  int narrowest, float* scores) {
  const Floats d;
  constexpr int kVectors = kCoarseBins / kLanes;
  const int64_t trials = std::ssize(shifts) / count;
  // Two passes, as reading a profile at other offsets just after writing it would stall.
  std::vector<float> profiles(trials * 2 * kCoarseBins);
  for (int64_t trial = 0; trial < trials; ++trial) {
    std::array<hn::Vec<Floats>, kVectors> sums;
    sums.fill(hn::Zero(d));
    const float* row = rows[first];
    for (int i = 0; i < count; ++i, row += 2 * kCoarseBins) {
      const float* from = row + shifts[trial * count + i];
      for (int v = 0; v < kVectors; ++v)
        sums[v] = hn::Add(sums[v], hn::LoadU(d, from + v * kLanes));
    }
    for (int v = 0; v < 2 * kVectors; ++v)
      hn::StoreU(sums[v % kVectors], d, &profiles[trial * 2 * kCoarseBins + v * kLanes]);
  }
  std::array<float, kCoarseBins / 2> scales{};
  for (int width = 1; width < kCoarseBins / 2; width = wider(width)) {
    scales[width] = coarse_scale(width, narrowest);
  }
  for (int64_t trial = 0; trial < trials; ++trial) {
    auto best = hn::Zero(d);
    for (int at = 0; at < kCoarseBins; at += kLanes) {
      auto sum = hn::Zero(d);
      const float* from = &profiles[trial * 2 * kCoarseBins + at];
#pragma GCC unroll 13
      for (int width = 1; width <= 13; ++width) {
        sum = hn::Add(sum, hn::LoadU(d, from + width - 1));
        best = hn::Max(best, hn::Mul(sum, hn::Set(d, scales[width])));
      }
    }
    scores[trial] = hn::GetLane(hn::MaxOfLanes(d, best));
  }
}

/// Running totals over two turns.
void accumulate(std::span<const float> values, int bins, float* totals) {
  double sum = 0;
  for (int b = 0; b < bins; ++b) {
    totals[b] = static_cast<float>(sum);
    sum += values.empty() ? 1 : values[b];
  }
  for (int b = 0; b < bins; ++b) totals[bins + b] = totals[b] + static_cast<float>(sum);
}

/// The largest value(sum, weight) of the windows of one width that are not empty.
template <class Function>
HWY_INLINE float best_window(const Rings& totals, int width, float least_weight,
                             const Function& value) {
  const Floats d;
  auto best = hn::Set(d, -HUGE_VALF);
  for (int at = 0; at < totals.bins(); at += kLanes) {
    const auto sum = hn::Sub(hn::LoadU(d, totals[0] + at + width), hn::LoadU(d, totals[0] + at));
    const auto weight = hn::Sub(hn::LoadU(d, totals[1] + at + width), hn::LoadU(d, totals[1] + at));
    const auto counts =
        hn::And(hn::FirstN(d, totals.bins() - at), hn::Gt(weight, hn::Set(d, least_weight)));
    best = hn::IfThenElse(counts, hn::Max(best, value(sum, weight)), best);
  }
  return hn::GetLane(hn::MaxOfLanes(d, best));
}

Boxcar search_boxcars(std::span<const float> sums, std::span<const float> weights,
                      FoldNoise noise) {
  const Floats d;
  const auto bins = static_cast<int>(sums.size());
  Rings totals(2, bins);
  accumulate(sums, bins, totals[0]);
  accumulate(weights, bins, totals[1]);
  const float all = totals[1][bins];
  const float least = 1e-5F * all;
  const float depth =
      best_window(totals, baseline_width(bins), least,
                  [](auto sum, auto weight) HWY_ATTR { return hn::Neg(hn::Div(sum, weight)); });
  Boxcar best;
  for (int width = 1; width <= bins / 2; width = wider(width)) {
    const double variance = noise.broad - noise.narrow / width;
    if (!(variance > 0)) continue;
    const float score = best_window(totals, width, least, [&](auto sum, auto weight) HWY_ATTR {
      const auto spread = hn::MulAdd(hn::Mul(weight, weight), hn::Set(d, 1 / all), weight);
      return hn::Div(hn::MulAdd(weight, hn::Set(d, depth), sum), hn::Sqrt(spread));
    });
    if (const double snr = score / std::sqrt(variance); snr > best.snr) best = {snr, width};
  }
  return best;
}

}  // namespace feedhorn::pulsar::search::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace feedhorn::pulsar::search {
namespace {

HWY_EXPORT(centre_all);
HWY_EXPORT(add_rows);
HWY_EXPORT(score_trials);

HWY_EXPORT(search_boxcars);

}  // namespace

FoldNoise centre_profiles(const Bin* bins, int64_t profiles, bool split, Rings& centred) {
  return HWY_DYNAMIC_DISPATCH(centre_all)(bins, profiles, split, centred);
}

void add_rotated(const Rings& rows, int64_t first, int64_t step, std::span<const int> shifts,
                 float* to) {
  HWY_DYNAMIC_DISPATCH(add_rows)(rows, first, step, shifts, to);
}

void score_coarsely(const Rings& rows, int64_t first, int count, std::span<const uint8_t> shifts,
                    int narrowest, float* scores) {
  HWY_DYNAMIC_DISPATCH(score_trials)(rows, first, count, shifts, narrowest, scores);
}

double best_power(std::span<const float> sums, FoldNoise noise) {
  const auto bins = static_cast<int>(sums.size());
  std::vector<float> totals(2 * bins + 1);
  for (int b = 0; b < 2 * bins; ++b) totals[b + 1] = totals[b] + sums[b < bins ? b : b - bins];
  float best = 0;
  for (int width = 1; width <= bins / 2; width = wider(width)) {
    float squares = 0;
#pragma omp simd reduction(+ : squares)
    for (int b = 0; b < bins; ++b)
      squares += (totals[b + width] - totals[b]) * (totals[b + width] - totals[b]);
    best =
        std::max(best, excess_power(squares, static_cast<float>(noise.broad * width), width, bins));
  }
  return best;
}

Boxcar best_boxcar(std::span<const float> sums, std::span<const float> weights, FoldNoise noise) {
  return HWY_DYNAMIC_DISPATCH(search_boxcars)(sums, weights, noise);
}

}  // namespace feedhorn::pulsar::search
#endif
