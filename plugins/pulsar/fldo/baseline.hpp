// pdmp's noise does not see a baseline that drifts in all channels, so a slow candidate may owe its
// S/N to that alone.
#pragma once

#include "pulsar/fldo/host_cube.hpp"

namespace feedhorn::pulsar::search {

/// The mean square of the steps from each level to the next, over that of white noise.
double level_steps(std::span<const Bin> levels, const FoldNoise& noise);

/// Whether the sub-integrations' levels differ enough to account for much of the S/N, or are too
/// few to tell.
bool may_be_baseline(const Optimum& optimum, const Fold& fold, const Geometry& geometry);

/// Searches again with the baseline taken out of the cube, and against the noise that is then left.
/// An optimum that this confirms stays as it is. `dm` is that of the fold.
Optimum without_baseline(HostCube& cube, const Optimum& optimum, double dm);

}  // namespace feedhorn::pulsar::search
