// Steers Cotton-Schwab CLEAN: how deep each minor cycle goes, which facets the next major cycle
// forms, and when to stop. docs/cleaning.md gives the rules.
#pragma once

#include <deque>
#include <string>

#include "minor_cycle.hpp"

namespace feedhorn::imaging {

struct Stopping {
  int64_t niter;
  double mgain;
  double threshold;                  ///< janskys a beam
  double auto_threshold, auto_mask;  ///< in units of the noise; 0: not used
  double epsilon;                    ///< of the gridder
};

class Cleaner {
 public:
  /// The first field is the image, and the rest are outliers. Their tiles, in order, are the
  /// facets.
  Cleaner(const Context& context, Stopping rules, std::vector<MinorSetup> fields,
          const SpectralFit& fit, Components& model);

  MinorCycle& field(size_t number) { return fields_[number]; }

  /// Judges the residuals that the fields have loaded and, unless it is done, changes the model.
  /// Returns whether to form each facet again; nothing when it is done.
  std::vector<uint8_t> step();

  bool has_diverged() const { return diverged_; }
  /// For the user, if the windows closed too soon; otherwise empty.
  std::string advice() const;
  Value summary() const;

 private:
  struct Survey {
    std::vector<float> tiles;
    std::vector<double> of_fields;
    double strength = 0;
  };

  Survey survey();
  void record(double peak, double noise);
  bool is_diverging(double peak) const;
  void go_back(double peak);
  std::string reason_to_stop(double strength, double target, double noise) const;
  void clean(const Survey& found, double level);
  std::vector<uint8_t> form_all();
  bool is_complete() const { return formed_ == facets_; }

  Stopping rules_;
  std::deque<MinorCycle> fields_;
  std::vector<double> bin_weights_;
  Components& model_;
  Components best_;
  int64_t facets_ = 0, formed_ = 0;
  int64_t iterations_ = 0, best_iterations_ = 0;
  int cycles_since_best_ = 0, retries_ = 0;
  double first_peak_ = 0, best_peak_ = HUGE_VAL;
  double stale_below_ = 0;        ///< no facet that was left out is stronger
  double reached_at_noise_ = -1;  ///< if the last minor cycle reached the threshold
  bool in_windows_ = false, best_in_windows_ = false;
  bool diverged_ = false;
  std::string reason_;
  Value history_ = Value::list();
};

}  // namespace feedhorn::imaging
