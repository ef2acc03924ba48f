// Where the samples of an imaging case lie.
#pragma once

#include <functional>
#include <vector>

#include "options.hpp"

namespace feedhorn::bench {

struct Coverage {
  int64_t rows;
  std::vector<double> frequencies;
  double pixel;  ///< radians
  /// Writes [row][3] in metres.
  std::function<void(int64_t first_row, int64_t rows, double* uvw)> fill;
};

/// By `--set layout=lofar|meerkat|mwa|random` and `--set order=time|shuffled`.
Coverage make_coverage(const Options& options);

}  // namespace feedhorn::bench
