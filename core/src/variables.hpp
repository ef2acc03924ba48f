// The ${name} references in a recipe.
#pragma once

#include <string>
#include <vector>

#include "json.hpp"

namespace feedhorn::core {

/// The value with each "${" escaped, so that it expands to itself.
Json literal(Json value);

/// One pass over a part of a recipe. What it puts in has a limit.
class Expansion {
 public:
  /// `vars` is the recipe's object of that name.
  explicit Expansion(const Json& vars) : vars_(vars) {}

  Json of(const Json& value);

 private:
  Json of_text(const std::string& text);
  Json variable(const std::string& name);

  const Json& vars_;
  size_t bytes_ = 0;
  std::vector<std::string> open_;  ///< the variables whose defaults are being expanded
};

}  // namespace feedhorn::core
