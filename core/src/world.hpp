// All ranks of a run, as the core needs them.
#pragma once

#include <exception>
#include <span>
#include <string>
#include <vector>

#include "feedhorn/abi/comm.h"

namespace feedhorn::core {

class Instance;

class World {
 public:
  /// One rank.
  World() = default;
  explicit World(const Instance& comm);

  int rank() const { return info_.rank; }
  int ranks() const { return info_.ranks; }

  struct Cores {
    int own;   ///< this rank's share of those that it may run on
    int idle;  ///< of the job's on this node, those that no rank may run on
  };

  // Collectives.
  Cores share_of_cores() const;
  void all_reduce(std::span<double> values, int32_t operation) const;
  double max(double value) const;
  /// Every rank's text on the first rank; nothing on the others.
  std::vector<std::string> gather(const std::string& text) const;

 private:
  World node() const;

  const fh_comm_v1* table_ = nullptr;
  void* self_ = nullptr;
  fh_group group_ = 0;
  fh_group_info info_{sizeof(fh_group_info), 0, 1, 0, 1, -1};
};

/// Prints a failure once, however many ranks meet it, and ends the other ranks, which may be
/// waiting for this one. Returns the exit status.
int report_failure(const char* program, const std::exception& error);

}  // namespace feedhorn::core
