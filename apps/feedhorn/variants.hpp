// The recipes that `feedhorn compare` sets side by side.
#pragma once

#include <string>
#include <vector>

#include "recipe.hpp"
#include "results.hpp"

namespace feedhorn::app {

struct Variant {
  core::Recipe recipe;
  std::vector<std::string> settings = {};
  std::vector<std::string> roles = {};
  std::string reason = {};  ///< why it cannot run
  Difference difference = {};
  std::vector<core::Json> reports = {};
  bool has_own_peak = false;  ///< the reports' resident memory owes nothing to earlier runs
};

/// Every combination, with the last --vary changing fastest. Fails if one has a plugin, a key or a
/// value that the manifests do not allow.
std::vector<Variant> make_variants(const core::Catalogue& catalogue, const core::Recipe& recipe,
                                   const std::vector<std::string>& variations);

}  // namespace feedhorn::app
