// Constants, in the SI units that parameters and headers use.
#pragma once

#include <numbers>

namespace feedhorn::units {

inline constexpr double kLightSpeed = 299792458.0;
inline constexpr double kTurn = 2 * std::numbers::pi;
inline constexpr double kDegree = kTurn / 360;
inline constexpr double kArcsecond = kDegree / 3600;
inline constexpr double kDay = 86400.0;

}  // namespace feedhorn::units
