#include "stokes.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <complex>
#include <mutex>

#include "common/absurd_samples.hpp"
#include "common/parallel.hpp"
#include "feedhorn/units.hpp"

namespace feedhorn {
namespace {

struct Rule {
  char stokes;
  const char *first, *second;
  double sign;
  bool over_i;
};

constexpr auto kRules = std::to_array<Rule>({
    {'I', "I", "I", 1, false},
    {'Q', "Q", "Q", 1, false},
    {'U', "U", "U", 1, false},
    {'V', "V", "V", 1, false},
    {'I', "RR", "LL", 1, false},
    {'Q', "RL", "LR", 1, false},
    {'U', "RL", "LR", -1, true},
    {'V', "RR", "LL", -1, false},
    {'I', "XX", "YY", 1, false},
    {'Q', "XX", "YY", -1, false},
    {'U', "XY", "YX", 1, false},
    {'V', "XY", "YX", -1, true},
});

template <class Real>
bool is_good(std::complex<Real> value, Real weight) {
  return weight > 0 && std::isfinite(weight) && std::isfinite(value.real()) &&
         std::isfinite(value.imag());
}

template <class Real>
SampleCounts form(const Context& context, const fh_raw_rows& raw, const SampleFilter& filter,
                  StokesFormula formula, const Visibilities& out) {
  using Complex = std::complex<Real>;
  const int64_t channels = std::ssize(filter.channels);
  // The field's convention: the mean of two hands weighs four times the lesser of them.
  const Real weight_factor = formula.first == formula.second ? 1 : 4;
  const auto sign = static_cast<Real>(formula.sign);
  auto* all_values = out.values.data<Complex>();
  auto* all_weights = out.weights.data<Real>();
  const auto form_row = [&](int64_t row, SampleCounts& counts, Real& largest) {
    const int64_t start = row * filter.stored_channels * filter.correlations;
    const Complex* stored = static_cast<const Complex*>(raw.values) + start;
    const Real* stored_weights = static_cast<const Real*>(raw.weights) + start;
    const double* uvw = raw.uvw + 3 * row;
    const double seconds = std::isfinite(uvw[2])
                               ? std::sqrt(uvw[0] * uvw[0] + uvw[1] * uvw[1]) / units::kLightSpeed
                               : NAN;
    const int64_t kept_before = counts.kept;
    bool has_first = false;
    bool has_second = false;
    for (int64_t c = 0; c < channels; ++c) {
      const int64_t a = filter.channels[c] * filter.correlations + formula.first;
      const int64_t b = a - formula.first + formula.second;
      const Complex mean = (stored[a] + sign * stored[b]) * Real{0.5};
      const Real weight = weight_factor * std::min(stored_weights[a], stored_weights[b]);
      const double length = seconds * filter.frequencies[c];
      const bool in_range = length >= filter.uv_min && length <= filter.uv_max;
      const int64_t at = row * channels + c;
      if (stored_weights[a] > 0 && stored_weights[b] > 0 && is_good(mean, weight) && in_range) {
        all_values[at] = formula.over_i ? Complex(mean.imag(), -mean.real()) : mean;
        all_weights[at] = weight;
        largest = std::max(largest, sample_size(mean, weight));
        ++counts.kept;
        continue;
      }
      all_values[at] = 0;
      all_weights[at] = 0;
      if (!in_range) continue;
      const bool first = is_good(stored[a], stored_weights[a]);
      const bool second = is_good(stored[b], stored_weights[b]);
      counts.one_hand += first != second ? 1 : 0;
      counts.absurd += first && second ? 1 : 0;
      has_first |= first;
      has_second |= second;
    }
    counts.one_hand_rows += counts.kept == kept_before && has_first != has_second ? 1 : 0;
  };
  std::mutex mutex;
  SampleCounts total;
  bool all_safe = true;
  parallel_ranges(context.host.threads(), raw.rows, divide_up(1 << 15, channels),
                  [&](int64_t first, int64_t end, int /*thread*/) {
                    SampleCounts counts;
                    Real largest = 0;
                    for (int64_t row = first; row < end; ++row) form_row(row, counts, largest);
                    const std::lock_guard lock(mutex);
                    total += counts;
                    all_safe = all_safe && largest <= kLargestSafeSample;
                  });
  const int64_t dropped =
      all_safe ? 0 : drop_absurd_samples(all_values, all_weights, raw.rows * channels);
  return total += {.kept = -dropped, .absurd = dropped};
}

}  // namespace

std::optional<StokesFormula> find_formula(char stokes,
                                          const std::vector<std::string>& correlations) {
  const auto position = [&](const char* name) {
    return static_cast<int>(std::ranges::find(correlations, name) - correlations.begin());
  };
  for (const Rule& rule : kRules) {
    const StokesFormula formula{position(rule.first), position(rule.second), rule.sign,
                                rule.over_i};
    if (rule.stokes == stokes && std::max(formula.first, formula.second) < std::ssize(correlations))
      return formula;
  }
  return std::nullopt;
}

std::optional<StokesFormula> find_hand(const std::string& hand,
                                       const std::vector<std::string>& correlations) {
  const auto at = static_cast<int>(std::ranges::find(correlations, hand) - correlations.begin());
  if (at == std::ssize(correlations)) return std::nullopt;
  return StokesFormula{at, at, 1, false};
}

SampleCounts form_stokes(const Context& context, const fh_raw_rows& raw, const SampleFilter& filter,
                         const StokesFormula& formula, const Visibilities& out) {
  return raw.bits == 32 ? form<float>(context, raw, filter, formula, out)
                        : form<double>(context, raw, filter, formula, out);
}

}  // namespace feedhorn
