// A pulsar's phase as a function of the time at the site.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "feedhorn/value.hpp"
#include "pulsar/common/mjd.hpp"

namespace feedhorn::pulsar {

inline constexpr double kMinute = 60;

struct Turns {
  int64_t whole = 0;
  double fraction = 0;  ///< from 0 up to 1

  double operator-(const Turns& other) const {
    return static_cast<double>(whole - other.whole) + (fraction - other.fraction);
  }
};

/// One block of a TEMPO polyco. With m minutes after `middle`,
/// phase = turns + 60 m spin + the sum of coefficients[k] m^k.
struct Polynomial {
  Mjd middle;
  int64_t turns = 0;  ///< the reference phase's fraction is part of coefficients[0]
  double spin = 0;    ///< hertz
  std::vector<double> coefficients;
  double span = 0;  ///< seconds

  Turns phase(Mjd time) const;
  double frequency(Mjd time) const;
  /// The same function, expanded about another time.
  Polynomial about(Mjd time) const;
};

struct PhaseModel {
  /// The span of a block that holds at all times.
  static constexpr double kEndless = 1e15;
  std::string origin;  ///< for messages
  std::string pulsar, site;
  double dm = 0;
  double reference_frequency = 0;  ///< hertz; zero if the phase is not tied to one
  std::vector<Polynomial> blocks;  ///< in the order of time

  /// Phase = (u - derivative u^2 / (2 period)) / period, at u seconds after the epoch. An
  /// acceleration a is a derivative of period a / c.
  static PhaseModel of_period(Mjd epoch, double period, double derivative);

  static PhaseModel of(const Value& value);
  Value value() const;

  /// The nearest block, even if it does not cover the time.
  const Polynomial& nearest(Mjd time) const;
  /// Refuses a stretch of time that the blocks do not cover.
  void require(Mjd first, Mjd last) const;
  /// The nearest time at which the phase is a whole number.
  Mjd whole_turn_near(Mjd time) const;
};

}  // namespace feedhorn::pulsar
