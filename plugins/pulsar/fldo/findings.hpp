// The list, the figures and the archives of folded candidates.
#pragma once

#include <string>

#include "pulsar/fldo/host_cube.hpp"
#include "pulsar/search/results.hpp"

namespace feedhorn::pulsar::search {

struct FoldResult {
  int64_t position = 0;  ///< in the input's list
  Candidate best;
  Drift drift;
  Boxcar boxcar;
  Fold fold;
  Limits limits;
};

/// The results are in the order of the input.
std::string results_csv(const std::vector<FoldResult>& results, const Observation& stream,
                        double length);

/// The best first.
Packet results_table(const Device& device, const std::vector<FoldResult>& results);

/// The numbers of a candidate's figures in one array, which ranks can exchange.
std::vector<float> panel_values(HostCube& cube, const FoldResult& result, int64_t bands);

std::vector<Packet> panels(const Device& device, const Observation& stream,
                           const Geometry& geometry, const Candidate& start,
                           const FoldResult& result, std::span<const float> values);

/// Fold-mode PSRFITS, at the best period and DM.
void write_archive(const Output& output, const Observation& stream, const FoldPlan& plan,
                   const HostCube& cube, const Candidate& start, const FoldResult& result);

}  // namespace feedhorn::pulsar::search
