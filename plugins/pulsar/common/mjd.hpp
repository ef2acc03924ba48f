// Times to 15 picoseconds. An MJD in one double is good only to 0.6 microseconds.
#pragma once

#include <cmath>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "feedhorn/units.hpp"

namespace feedhorn::pulsar {

/// Every day counts as 86400 s.
struct Mjd {
  static constexpr int64_t kLastDay = 1000000;

  int64_t day = 0;
  double seconds = 0;

  static Mjd of_days(double days) { return Mjd{static_cast<int64_t>(days)}.plus_fraction(days); }
  /// Decimal days, with all their digits.
  static std::optional<Mjd> parse(std::string_view text);

  Mjd operator+(double later) const {
    const double days = std::floor((seconds + later) / units::kDay);
    return {day + static_cast<int64_t>(days), seconds + (later - days * units::kDay)};
  }
  /// In seconds.
  double operator-(const Mjd& other) const {
    return static_cast<double>(day - other.day) * units::kDay + (seconds - other.seconds);
  }
  double days() const { return static_cast<double>(day) + seconds / units::kDay; }
  /// Decimal days, to 15 places.
  std::string text() const;
  /// ISO 8601, to whole seconds.
  std::string date() const;

 private:
  Mjd plus_fraction(double days) const { return *this + (days - std::trunc(days)) * units::kDay; }
};

}  // namespace feedhorn::pulsar
