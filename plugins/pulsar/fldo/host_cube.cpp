#include "pulsar/fldo/host_cube.hpp"

namespace feedhorn::pulsar::search {

void HostCube::load(const Fold& fold, const Limits& limits, const Bin* bins) {
  if (fold.subints != fold_.subints || limits.grid() != grid_) coarse_shifts_.clear();
  fold_ = fold;
  grid_ = limits.grid();
  bins_ = bins;
  planes_.clear();
  const int64_t profiles = fold.subints * geometry_.bands();
  centred_.reshape(profiles, fold.bins);
  noise_ = centre_profiles(bins, profiles, geometry_.split, centred_);
}

std::vector<int> HostCube::time_shifts(const Drift& drift, int bins, bool dithered) const {
  std::vector<int> shifts(fold_.subints);
  for (int i = 0; i < fold_.subints; ++i)
    shifts[i] = time_shift(drift, i, fold_.subints, bins, dithered);
  return shifts;
}

std::vector<int> HostCube::band_shifts(double dm_drift) const {
  std::vector<int> shifts;
  for (const double part : geometry_.band_parts)
    shifts.push_back(shift_of(dm_drift * part, fold_.bins));
  return shifts;
}

const Rings& HostCube::plane(double dm_drift) {
  constexpr size_t kMostKept = 16;
  if (planes_.size() == kMostKept && !planes_.contains(dm_drift)) planes_.clear();
  const auto [found, is_new] = planes_.try_emplace(dm_drift, 0, 0);
  Rings& sums = found->second;
  if (!is_new) return sums;
  sums.reshape(fold_.subints, fold_.bins);
  const std::vector<int> shifts = band_shifts(dm_drift);
  for (int i = 0; i < fold_.subints; ++i) {
    add_rotated(centred_, i * geometry_.bands(), 1, shifts, sums[i]);
    sums.close(i);
  }
  return sums;
}

void HostCube::score(std::vector<Trial>& trials) {
  Rings sums(1, fold_.bins);
  for (Trial& trial : trials) {
    add_rotated(plane(trial.drift.dm), 0, 1, time_shifts(trial.drift, fold_.bins, trial.smooth),
                sums[0]);
    const std::span<const float> profile(sums[0], fold_.bins);
    const FoldNoise noise = noise_.of_even(fold_.bins);
    trial.score = trial.smooth ? best_power(profile, noise) : best_boxcar(profile, {}, noise).snr;
  }
}

void HostCube::search_coarsely(std::vector<Trial>& trials) {
  const int subints = fold_.subints;
  if (coarse_shifts_.empty()) {
    for (int i = 0; i < grid_.size(); ++i)
      std::ranges::copy(time_shifts(grid_.at(i, 0), kCoarseBins),
                        std::back_inserter(coarse_shifts_));
  }
  std::vector<std::vector<int>> shifts;
  for (const Trial& trial : trials) shifts.push_back(band_shifts(trial.drift.dm));
  Rings coarse(std::ssize(trials) * subints, kCoarseBins);
  Rings sums(1, fold_.bins);
  // All DMs of a sub-integration in turn, while its profiles are in the cache.
  for (int i = 0; i < subints; ++i) {
    for (int64_t dm = 0; dm < std::ssize(trials); ++dm) {
      add_rotated(centred_, i * geometry_.bands(), 1, shifts[dm], sums[0]);
      for (int b = 0; b < kCoarseBins; ++b)
        coarse[dm * subints + i][b] = coarse_bin(sums[0], fold_.bins, b);
      coarse.close(dm * subints + i);
    }
  }
  std::vector<float> scores(grid_.size());
  for (int64_t dm = 0; dm < std::ssize(trials); ++dm) {
    score_coarsely(coarse, dm * subints, subints, coarse_shifts_,
                   static_cast<int>(divide_up(kCoarseBins, fold_.bins)), scores.data());
    const auto best = static_cast<int>(std::ranges::max_element(scores) - scores.begin());
    trials[dm] = {trials[dm].cube, grid_.at(best, trials[dm].drift.dm), scores[best]};
  }
}

void HostCube::sum_all(const Drift& drift, std::vector<float>& sums,
                       std::vector<float>& weights) const {
  const int bins = fold_.bins;
  const int64_t bands = geometry_.bands();
  const std::vector<int> in_time = time_shifts(drift, bins);
  const std::vector<int> in_band = band_shifts(drift.dm);
  sums.assign(bins, 0);
  weights.assign(bins, 0);
  for (int64_t p = 0; p < fold_.subints * bands; ++p) {
    const int shift = (in_time[p / bands] + in_band[p % bands]) % bins;
    const float* centred = centred_[p] + shift;
    const Bin* own = bins_ + p * bins;
    for (int b = 0; b < bins; ++b) sums[b] += centred[b];
    for (int b = shift; b < bins; ++b) weights[b - shift] += own[b].weight;
    for (int b = 0; b < shift; ++b) weights[b + bins - shift] += own[b].weight;
  }
}

Boxcar HostCube::measure(const Drift& drift) const {
  std::vector<float> sums;
  std::vector<float> weights;
  sum_all(drift, sums, weights);
  return best_boxcar(sums, weights, noise_);
}

std::vector<float> HostCube::profile(const Drift& drift) const {
  std::vector<float> sums;
  std::vector<float> weights;
  sum_all(drift, sums, weights);
  const double sigma = std::sqrt((noise_.broad - noise_.narrow) * fold_.bins / noise_.weight);
  for (int b = 0; b < fold_.bins; ++b) sums[b] = static_cast<float>(sums[b] / weights[b] / sigma);
  return sums;
}

}  // namespace feedhorn::pulsar::search
