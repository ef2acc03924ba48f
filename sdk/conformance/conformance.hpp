// What every backend of a role must do, judged by plain double-precision references.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "feedhorn/host.hpp"

namespace feedhorn::conformance {

struct Check {
  std::string name;
  /// Tries the host's backend, and returns what was wrong on this rank or "". Collective.
  std::function<std::string(Host)> run;
};

std::vector<Check> fft_checks();
std::vector<Check> distributed_fft_checks();
std::vector<Check> reduce_checks();

}  // namespace feedhorn::conformance
