// The cubes of one rank once all data are folded, and what is found in them.
#pragma once

#include <functional>

#include "pulsar/fldo/host_cube.hpp"

namespace feedhorn::pulsar::search {

struct FoldResult {
  int64_t position = 0;  ///< in the input's list
  Candidate best;
  Optimum optimum;
  double pdmp_snr = 0;  ///< with any baseline left in
  Fold fold;
  Limits limits;
};

struct FoldedCubes {
  /// For each fold of the plan, in any order.
  std::vector<FoldResult> results(const std::vector<Candidate>& candidates) const;

  /// Calls work(index, cube) on several threads, for those of the results that this rank folded.
  void on_host(std::span<const FoldResult> results,
               const std::function<void(int64_t, HostCube&)>& work) const;

  const Context& context;
  const FoldPlan& plan;
  const Geometry& geometry;
  const Bin* bins;  ///< on the device
};

}  // namespace feedhorn::pulsar::search
