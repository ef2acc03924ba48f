// Judges, from one major cycle to the next, whether cleaning an image further gains anything.
#pragma once

#include <algorithm>
#include <cmath>
#include <utility>

namespace feedhorn::imaging {

class Descent {
 public:
  enum class State { kGoing, kReached, kStalled };

  /// A peak this far above a level counts as at it, once a minor cycle has gone down to it. What is
  /// left is the error of that cycle's PSF.
  static constexpr double kSlack = 4.0 / 3;

  /// `strength` is that of the present residual. Below `mask_level`, only windows are cleaned.
  State judge(double strength, double threshold, double mask_level, double noise) {
    const bool is_quieter = noise < (1 - kLeastNoiseFall) * noise_;
    const bool is_lower = strength < lowest_ - kLeastShare * std::max(lowest_ - level_, 0.0);
    if (is_quieter || is_lower) {
      idle_cycles_ = 0;
    } else if (is_unjudged_) {
      ++idle_cycles_;
    }
    is_unjudged_ = false;
    double enough = threshold;
    if (has_touched_ && is_quieter) enough *= kSlackWhileNoiseFalls;
    // Once the noise has settled, a cycle in the windows raises as many peaks as it removes.
    if (has_touched_ && !is_quieter) enough = std::max(kSlack * threshold, mask_level);
    if (strength <= enough) return State::kReached;
    return idle_cycles_ < kMostIdleCycles ? State::kGoing : State::kStalled;
  }

  /// A minor cycle went from `strength` down to `level`.
  void note_cycle(double strength, double level, double threshold, double noise) {
    lowest_ = std::min(lowest_, strength);
    noise_ = std::min(noise_, noise);
    level_ = level;
    has_touched_ = level <= threshold;
    is_unjudged_ = true;
  }

 private:
  /// A cycle gains if the noise falls by this fraction, or the peak by this share of what the
  /// minor cycle took from it.
  static constexpr double kLeastNoiseFall = 0.02;
  static constexpr double kLeastShare = 0.25;
  static constexpr double kSlackWhileNoiseFalls = 1.1;
  static constexpr int kMostIdleCycles = 2;

  double lowest_ = HUGE_VAL, noise_ = HUGE_VAL, level_ = HUGE_VAL;
  int idle_cycles_ = 0;
  bool has_touched_ = false, is_unjudged_ = false;
};

}  // namespace feedhorn::imaging
