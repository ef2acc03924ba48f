// From correlations to one Stokes parameter.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "common/portable.hpp"
#include "feedhorn/interfaces/visibility_file.h"
#include "feedhorn/kinds.hpp"

namespace feedhorn {

/// (first + sign * second) / 2, divided by i if `over_i`. A stored parameter is both hands.
struct StokesFormula {
  int first, second;
  double sign;
  bool over_i;
};

std::optional<StokesFormula> find_formula(char stokes,
                                          const std::vector<std::string>& correlations);
/// One correlation as it is.
std::optional<StokesFormula> find_hand(const std::string& hand,
                                       const std::vector<std::string>& correlations);

struct SampleFilter {
  int64_t stored_channels, correlations;
  std::vector<int64_t> channels;    ///< those to keep
  std::vector<double> frequencies;  ///< of those
  double uv_min, uv_max;            ///< wavelengths
};

/// Fills `out.values` and `out.weights`, and returns how many samples have weight. A sample has
/// none if either hand is flagged or not finite, or if it is outside the uv range.
int64_t form_stokes(const Context& context, const fh_raw_rows& raw, const SampleFilter& filter,
                    const StokesFormula& formula, const Visibilities& out);

}  // namespace feedhorn
