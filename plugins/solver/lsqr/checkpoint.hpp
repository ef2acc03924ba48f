// LSQR's state in one file, whatever the number of ranks. docs/least-squares.md gives the format.
#pragma once

#include <string>
#include <vector>

#include "common/ranks.hpp"
#include "solver/lsqr/checkpoint_header.hpp"

namespace feedhorn::solver {

/// Where this rank's rows and unknowns lie among all.
struct Partition {
  int64_t rows, columns;
  Share own_rows, own_columns;
  int64_t shared_columns;
};

/// The state that a checkpoint holds. The vectors are on the device.
struct SavedState {
  Partition partition;
  Identity identity;
  std::vector<int64_t> pairs;
  Progress* progress;
  double* u;
  const uint32_t* row_order;
  std::vector<double*> column_vectors;
};

/// Refuses a path that cannot be written, or that holds something else than a checkpoint.
void check_checkpoint_target(const std::string& path);
/// Refuses what is not a whole checkpoint of a known version.
void check_checkpoint_source(const std::string& path);

/// Collective. The previous checkpoint stays until the new one is whole. Returns why it failed on
/// any rank, or "".
std::string write_checkpoint(const Context& context, const std::string& path,
                             const SavedState& state);
/// Collective. Fills the progress and the vectors.
void read_checkpoint(const Context& context, const std::string& path, const SavedState& state);

}  // namespace feedhorn::solver
