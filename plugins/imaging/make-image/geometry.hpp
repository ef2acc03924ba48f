// An image's size and scale, chosen from the data where the user gave none.
#pragma once

#include <algorithm>
#include <cmath>

#include "common/sky_text.hpp"
#include "feedhorn/value.hpp"

namespace feedhorn::imaging {

/// A quarter of the finest fringe, rounded down to two digits.
inline double choose_scale(const Value& header) {
  const double longest = header["longest_baseline"].real();
  if (!(longest > 0)) throw BadInput("all baselines have zero length, so scale must be given");
  const double exact = 1 / (4 * longest);
  const double unit = angle_unit_for(exact).radians;
  const double digit = unit * std::pow(10, std::floor(std::log10(exact / unit)) - 1);
  return std::floor(exact / digit) * digit;
}

/// The primary beam or, where the dish is unknown, twice the coarsest fringe; within limits that
/// keep a first look quick.
inline int64_t choose_size(const Value& header, double scale) {
  constexpr double kSmallest = 256;
  constexpr double kLargest = 4096;
  constexpr double kWidestField = 1.4;  // the largest square inside the horizon
  const double dish = header.has("dish_diameter") ? header["dish_diameter"].real() : 0;
  const double field = dish > 0 ? 1.2 * units::kLightSpeed / header["frequency"].real() / dish
                                : 2 / header["shortest_baseline"].real();
  const double pixels =
      std::min(std::clamp(field / scale, kSmallest, kLargest), kWidestField / scale);
  return std::max<int64_t>(1, static_cast<int64_t>(pixels) / 32) * 32;
}

}  // namespace feedhorn::imaging
