// From the parameters of `fold` to the phase of each sample.
#pragma once

#include <vector>

#include "pulsar/common/predictor.hpp"
#include "pulsar/kernels/kernels.hpp"

namespace feedhorn::pulsar {

std::vector<Parameter> phase_parameters();
Predictor chosen_predictor(Host host, const Value& parameters, const Observation& stream);

/// Straight pieces of the phase. They lie on a fixed grid, so that packets' sizes do not matter.
struct Ramps {
  /// Refuses samples that the predictor does not cover.
  Ramps(const Predictor& predictor, const Observation& stream, Share wanted);

  int shift;
  Share samples;  ///< from the start of the first ramp
  std::vector<PhaseRamp> ramps;
};

}  // namespace feedhorn::pulsar
