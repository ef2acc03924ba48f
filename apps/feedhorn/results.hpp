// The numbers that a run handed to its writers, for telling two runs apart.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "runner.hpp"

namespace feedhorn::app {

class Results {
 public:
  /// Figures only picture other results, and are left out.
  core::Observer observer();

  /// The largest relative L2 difference of any floating-point tensor, over all ranks; nothing if
  /// there is none, or if their names or sizes differ. Collective.
  std::optional<double> difference_from(const Results& first, const core::World& world) const;

 private:
  /// Packets may be cut differently, so the tensors of one stage and name form one list.
  std::map<std::string, std::vector<double>> reals_;
};

}  // namespace feedhorn::app
