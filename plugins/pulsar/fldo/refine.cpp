#include "pulsar/fldo/refine.hpp"

#include <complex>
#include <numbers>

namespace feedhorn::pulsar::search {
namespace {

using Complex = std::complex<double>;

Complex phasor(double turns) { return std::polar(1.0, 2 * std::numbers::pi * turns); }

/// The first harmonics of some profiles.
class Harmonics {
 public:
  Harmonics(const Rings& profiles, int64_t rows, int count) : rows_(rows), count_(count) {
    const int bins = profiles.bins();
    std::vector<Complex> roots;
    for (int b = 0; b < bins; ++b) roots.push_back(phasor(-static_cast<double>(b) / bins));
    for (int64_t row = 0; row < rows; ++row) {
      for (int k = 1; k <= count; ++k) {
        Complex& sum = values_.emplace_back();
        for (int b = 0, root = 0; b < bins; ++b, root += root + k < bins ? k : k - bins)
          sum += double{profiles[row][b]} * roots[root];
      }
    }
  }

  /// Of the sum, where each row is late by late(row) turns.
  template <class Late>
  double power(const Late& late) const {
    std::vector<Complex> sums(count_);
    auto value = values_.begin();
    for (int row = 0; row < rows_; ++row) {
      const Complex step = phasor(late(row));
      Complex turn = 1;
      for (Complex& sum : sums) sum += *value++ * (turn *= step);
    }
    double power = 0;
    for (const Complex& sum : sums) power += std::norm(sum);
    return power;
  }

 private:
  int64_t rows_;
  int count_;
  std::vector<Complex> values_;
};

/// Moves one part of the drift by steps that begin at `step`, while power(drift) rises.
template <class Power>
void climb(Drift& drift, double Drift::* axis, double step, const Limits& limits,
           const Power& power) {
  constexpr int kHalvings = 7;
  double best = power(drift);
  for (int i = 0; i < kHalvings; ++i, step /= 2) {
    for (const double move : {step, -step}) {
      Drift next = drift;
      next.*axis = std::clamp(drift.*axis + move, limits.lowest.*axis, limits.highest.*axis);
      if (const double own = power(next); own > best) {
        best = own;
        drift = next;
        break;
      }
    }
  }
}

}  // namespace

Drift refined(HostCube& cube, const Optimum& optimum) {
  constexpr int kMostHarmonics = 64;
  const Fold& fold = cube.fold();
  const std::vector<double>& band_parts = cube.geometry().band_parts;
  // Higher ones hold little but noise.
  const int count = std::min({fold.bins / optimum.boxcar.width, fold.bins / 2, kMostHarmonics});
  const double step = std::max(2.0, optimum.boxcar.width / 3.0) / fold.bins;
  Drift drift = optimum.drift;

  const Harmonics in_time(cube.plane(drift.dm), fold.subints, count);
  for (const auto axis : {&Drift::quadratic, &Drift::linear, &Drift::quadratic}) {
    climb(drift, axis, step, cube.limits(), [&](const Drift& trial) {
      return in_time.power([&](int subint) { return lateness(trial, subint, fold.subints); });
    });
  }
  const Harmonics in_band(cube.band_profiles(drift), std::ssize(band_parts), count);
  climb(drift, &Drift::dm, step, cube.limits(), [&](const Drift& trial) {
    return in_band.power([&](int band) { return trial.dm * band_parts[band]; });
  });
  return drift;
}

}  // namespace feedhorn::pulsar::search
