#pragma once

#include <algorithm>
#include <cmath>

namespace feedhorn {

/// The shortest and longest projected baselines. Zero and broken coordinates do not count.
class BaselineRange {
 public:
  void add(double u, double v) {
    const double square = u * u + v * v;
    if (!(square > 0) || !std::isfinite(square)) return;
    least_ = std::min(least_, square);
    most_ = std::max(most_, square);
  }

  double shortest() const { return std::sqrt(std::min(least_, most_)); }
  double longest() const { return std::sqrt(most_); }

 private:
  double least_ = HUGE_VAL;
  double most_ = 0;
};

}  // namespace feedhorn
