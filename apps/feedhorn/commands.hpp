// The commands that take a recipe.
#pragma once

#include <string>
#include <vector>

namespace feedhorn::app {

struct RecipeArguments {
  std::string recipe;
  std::vector<std::string> assignments;
  std::vector<std::string> choices;
  int threads = 0;
  std::string report_path;
  std::string command;
};

/// Returns the exit status.
int run_recipe(const RecipeArguments& arguments, bool dry_run);

}  // namespace feedhorn::app
