#include "coverage.hpp"

#include <algorithm>
#include <numeric>
#include <random>

#include "dish_array.hpp"

namespace feedhorn::bench {
namespace {

using units::kArcsecond;
using units::kDegree;

std::vector<double> band(double centre, double step, int channels) {
  std::vector<double> frequencies(channels);
  for (int c = 0; c < channels; ++c) frequencies[c] = centre + step * (c - (channels - 1) / 2.0);
  return frequencies;
}

Coverage of_tracks(const imaging::Tracks& tracks, std::vector<double> frequencies, double pixel) {
  return {tracks.rows(), std::move(frequencies), pixel,
          [tracks](int64_t first, int64_t rows, double* uvw) { tracks.fill(first, rows, uvw); }};
}

/// Anywhere in a cube that nearly fills the grid.
Coverage at_random(int64_t rows, uint64_t seed) {
  Coverage coverage{rows, band(1.4e9, 10e6, 4), 1.5 * kArcsecond, {}};
  const double side = 0.9 / coverage.pixel * units::kLightSpeed / coverage.frequencies.back();
  coverage.fill = [=](int64_t first, int64_t count, double* uvw) {
    for (int64_t i = 0; i < 3 * count; ++i)
      uvw[i] = side * (random_unit(seed + 4, 3 * first + i) - 0.5);
  };
  return coverage;
}

Coverage in_time_order(const Options& options) {
  const double thinning = options.shrink * options.shrink * (options.name == "image-wide" ? 8 : 1);
  const auto step = [&](double usual) {
    return options.integration > 0 ? options.integration : usual * thinning;
  };
  const std::string layout = options.text("layout", "lofar");
  if (layout == "lofar") {
    return of_tracks({options.stations.empty() ? imaging::spiral_stations(options.seed)
                                               : imaging::read_stations(options.stations),
                      52.9 * kDegree, 27.5 * kDegree, 8 * 3600, step(4)},
                     band(150.5e6, 97656.25, 20), 1.5 * kArcsecond);
  }
  if (layout == "meerkat") {
    return of_tracks(
        {meerkat_dishes(options.seed), -30.7 * kDegree, -45 * kDegree, 8 * 3600, step(32)},
        band(1.3e9, 3.3e6, 64), 1.5 * kArcsecond);
  }
  if (layout == "mwa") {
    return of_tracks({core_and_outriggers(128, 50, 50, 1500, options.seed), -26.7 * kDegree,
                      -45 * kDegree, 112, step(2)},
                     band(154e6, 160e3, 192), 25 * kArcsecond);
  }
  if (layout == "random") return at_random(std::llround(8e6 / step(1)), options.seed);
  throw BadInput("the layout is lofar, meerkat, mwa or random, not " + layout);
}

}  // namespace

Coverage make_coverage(const Options& options) {
  Coverage coverage = in_time_order(options);
  const std::string order = options.text("order", "time");
  if (order == "time") return coverage;
  if (order != "shuffled") throw BadInput("the order is time or shuffled, not " + order);
  std::vector<int64_t> picks(coverage.rows);
  std::iota(picks.begin(), picks.end(), 0);
  std::ranges::shuffle(picks, std::mt19937_64(options.seed));
  coverage.fill = [picks = std::move(picks), in_order = coverage.fill](int64_t first, int64_t rows,
                                                                       double* uvw) {
    for (int64_t row = 0; row < rows; ++row) in_order(picks[first + row], 1, uvw + 3 * row);
  };
  return coverage;
}

}  // namespace feedhorn::bench
