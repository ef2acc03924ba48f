// Eight hours with 64 dishes at L band, for the facet and prediction cases.
#pragma once

#include <complex>
#include <vector>

#include "common/random.hpp"
#include "imaging/simulate/array.hpp"

namespace feedhorn::bench {

struct DishObservation {
  /// Like MeerKAT: 70% of the dishes lie within a core of 1 km, and the rest within 8 km.
  DishObservation(int64_t wanted_rows, int64_t channels, uint64_t seed) {
    constexpr int kDishes = 64;
    constexpr int kInCore = 45;
    constexpr double kDuration = 8 * 3600;
    std::vector<imaging::Vector3> dishes;
    for (int i = 0; i < kDishes; ++i) {
      const double radius = i < kInCore
                                ? 500 * std::sqrt((i + 0.5) / kInCore)
                                : 500 * std::pow(8, (i + 1.0 - kInCore) / (kDishes - kInCore));
      const std::complex<double> place = std::polar(radius, 2.4 * i + random_unit(seed, i));
      dishes.push_back({place.real(), place.imag(), 0});
    }
    const int64_t steps = std::max<int64_t>(1, wanted_rows / (kDishes * (kDishes - 1) / 2));
    const imaging::Tracks tracks(dishes, -30.7 * units::kDegree, -45 * units::kDegree, kDuration,
                                 kDuration / static_cast<double>(steps));
    rows = tracks.rows();
    uvw.resize(3 * rows);
    tracks.fill(0, rows, uvw.data());
    for (int64_t c = 0; c < channels; ++c)
      frequencies.push_back(886e6 +
                            796e6 * (static_cast<double>(c) + 0.5) / static_cast<double>(channels));
  }

  int64_t rows;
  std::vector<double> uvw, frequencies;
};

}  // namespace feedhorn::bench
