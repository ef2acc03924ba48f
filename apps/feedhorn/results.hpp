// The numbers that a run handed to its writers or wrote as CSV, for telling two runs apart.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "runner.hpp"

namespace feedhorn::app {

struct Difference {
  std::optional<double> size = {};  ///< nothing if the results cannot be compared
  std::string place = {};           ///< the array or column that differs most
};

class Results {
 public:
  /// Figures only picture other results, and are left out.
  core::Observer observer();

  /// Of a run that has ended and is not committed.
  void read_tables(const core::Outputs& outputs);

  /// The largest relative L2 difference of any floating-point tensor, over all ranks, or of any
  /// column of a table. It has no size if there is neither, or if the tensors' names or sizes
  /// differ. Tables whose rows or text differ count as 1. Collective; for the first rank.
  Difference difference_from(const Results& first, const core::World& world) const;

 private:
  struct Table {
    std::string path;
    std::vector<std::vector<std::string>> rows;  ///< the first names the columns

    Difference difference_from(const Table& first) const;
  };

  Difference tensor_difference(const Results& first, const core::World& world) const;

  std::vector<Table> tables_;
  /// Packets may be cut differently, so the tensors of one stage and name form one list.
  std::map<std::string, std::vector<double>> reals_;
};

}  // namespace feedhorn::app
