// What all gridders declare and check alike.
#pragma once

#include <algorithm>
#include <cmath>

#include "feedhorn/gridder.hpp"

namespace feedhorn {

inline Parameter epsilon_parameter(const char* help) {
  return Parameter::real("epsilon", help).range(1e-10, 1e-2).by_default(1e-4);
}

inline Parameter deterministic_parameter() {
  return Parameter::boolean("deterministic", "Sum so that equal runs give equal bits")
      .by_default(false);
}

inline void check_grid(const fh_image_grid& grid) {
  constexpr int64_t kLargestSide = 1 << 19;
  if (std::min(grid.width, grid.height) < 1 || std::max(grid.width, grid.height) > kLargestSide ||
      !(grid.pixel > 0 && std::isfinite(grid.pixel)) || (grid.bits != 32 && grid.bits != 64)) {
    throw BadInput(
        "an image needs sides of 1 to 524288 pixels, a positive scale, and 32 or 64 bits");
  }
}

}  // namespace feedhorn
