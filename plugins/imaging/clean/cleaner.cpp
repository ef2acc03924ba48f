#include "imaging/clean/cleaner.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

namespace feedhorn::imaging {
namespace {

/// Noise that has fallen by this factor was sidelobes, so the threshold set by it was too high.
constexpr double kNoiseFall = 2;
constexpr int kMostCyclesWithoutGain = 8;
constexpr int kMostRetries = 3;

}  // namespace

Cleaner::Cleaner(const Context& context, Stopping rules, std::vector<MinorSetup> fields,
                 const SpectralFit& fit, Components& model)
    : rules_(rules), bin_weights_(fields[0].bin_weights), model_(model), best_(model) {
  for (MinorSetup& setup : fields) {
    facets_ += std::ssize(facet::cover(setup.window, setup.tile_side));
    fields_.emplace_back(context, std::move(setup), fit).add_windows(model);
  }
  formed_ = facets_;
}

Cleaner::Survey Cleaner::survey() {
  Survey found;
  for (MinorCycle& field : fields_) {
    const std::vector<float> tiles = field.survey(in_windows_);
    found.tiles.insert(found.tiles.end(), tiles.begin(), tiles.end());
    found.of_fields.push_back(std::ranges::max(tiles));
  }
  found.strength = std::ranges::max(found.of_fields);
  return found;
}

void Cleaner::record(double peak, double noise) {
  double flux = 0;
  for (int64_t i = 0; i < model_.size(); ++i) flux += model_[i].flux(bin_weights_);
  history_.push_back(Value::map({{"iterations", iterations_},
                                 {"peak", peak},
                                 {"noise", noise},
                                 {"model_flux", flux},
                                 {"tiles_formed", formed_}}));
}

// The gridder's error sets a floor, about which the peak may wander.
bool Cleaner::is_diverging(double peak) const {
  return !(peak <=
           std::min(1.5 * best_peak_, 1.1 * first_peak_) + 10 * rules_.epsilon * first_peak_);
}

// A minor cycle goes astray when it trusts the PSF too far, so shallower ones may succeed.
void Cleaner::go_back(double peak) {
  model_ = best_;
  iterations_ = best_iterations_;
  in_windows_ = best_in_windows_;
  reached_at_noise_ = -1;
  cycles_since_best_ = 0;
  diverged_ = retries_ == kMostRetries;
  if (diverged_) {
    reason_ = fmt::format(
        "CLEAN diverged: the peak rose from {:.3g} to {:.3g} Jy/beam, even with mgain {:.2g}. The "
        "images hold the best model before that",
        best_peak_, peak, rules_.mgain);
  } else {
    ++retries_;
    rules_.mgain /= 2;
  }
}

std::string Cleaner::reason_to_stop(double strength, double target, double noise) const {
  const bool settled =
      reached_at_noise_ >= 0 && kNoiseFall * noise > reached_at_noise_ && strength < 2 * target;
  if (strength <= target || settled) return "the threshold was reached";
  if (iterations_ >= rules_.niter) return "niter was reached";
  return cycles_since_best_ >= kMostCyclesWithoutGain ? "the peak has stopped falling" : "";
}

std::vector<uint8_t> Cleaner::form_all() {
  formed_ = facets_;
  stale_below_ = 0;
  return std::vector<uint8_t>(facets_, 1);
}

std::vector<uint8_t> Cleaner::step() {
  double peak = 0;
  for (const MinorCycle& field : fields_) {
    const double own = field.peak();
    peak = std::isnan(own) ? HUGE_VAL : std::max(peak, own);
  }
  const double noise = fields_[0].noise();
  if (history_.items().empty()) first_peak_ = peak;
  record(peak, noise);
  if (diverged_) return {};
  if (is_diverging(peak)) {
    go_back(peak);
    return form_all();
  }
  cycles_since_best_ = peak < best_peak_ ? 0 : cycles_since_best_ + 1;
  if (peak < best_peak_) {
    best_ = model_;
    best_peak_ = peak;
    best_iterations_ = iterations_;
    best_in_windows_ = in_windows_;
  }

  const double threshold = std::max(
      {rules_.threshold, rules_.auto_threshold * noise, 1e-2 * rules_.epsilon * first_peak_});

  Survey found = survey();
  double target = std::max(threshold, in_windows_ ? 0 : rules_.auto_mask * noise);
  if (target > threshold && found.strength <= target && is_complete()) {
    in_windows_ = true;
    target = threshold;
    found = survey();
  }
  reason_ = reason_to_stop(found.strength, target, noise);
  if (!reason_.empty() || found.strength <= stale_below_)
    return is_complete() ? std::vector<uint8_t>() : form_all();

  const double level = std::max({target, (1 - rules_.mgain) * found.strength, stale_below_});
  clean(found, level);
  const bool reached = level == target && is_complete() && iterations_ < rules_.niter;
  reached_at_noise_ = reached && target == threshold ? noise : -1;
  in_windows_ = in_windows_ || (reached && target > threshold);
  // A cycle that may reach a level set by the noise needs the noise of the whole image.
  const double next_level = (1 - rules_.mgain) * level;
  if (next_level <= target || iterations_ >= rules_.niter) return form_all();
  std::vector<uint8_t> wanted;
  for (const float strength : found.tiles) wanted.push_back(strength > next_level ? 1 : 0);
  formed_ = std::ranges::count(wanted, 1);
  stale_below_ = is_complete() ? 0 : next_level;
  return wanted;
}

// The strongest field goes first, in case niter runs out.
void Cleaner::clean(const Survey& found, double level) {
  std::vector<size_t> order(fields_.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, std::greater(), [&](size_t i) { return found.of_fields[i]; });
  for (const size_t i : order)
    iterations_ += fields_[i].clean(level, rules_.niter - iterations_, in_windows_, model_);
}

std::string Cleaner::advice() const {
  const Value& last = history_.items().back();
  const double sigmas = last["peak"].real() / last["noise"].real();
  if (!in_windows_ || diverged_ || iterations_ >= rules_.niter ||
      last["peak"].real() < rules_.threshold || !(sigmas > 2 * rules_.auto_mask))
    return "";
  return fmt::format(
      "a peak of {:.0f} times the noise is left outside the windows of auto_mask; to go deeper, "
      "run again with model= set to this model",
      sigmas);
}

Value Cleaner::summary() const {
  return Value::map({{"iterations", iterations_},
                     {"major_cycles", history_.items().size() - 1},
                     {"components", model_.size()},
                     {"stopped", reason_},
                     {"diverged", diverged_},
                     {"mgain", rules_.mgain},
                     {"history", history_}});
}

}  // namespace feedhorn::imaging
