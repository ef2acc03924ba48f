// The commands that take a recipe.
#pragma once

#include <string>
#include <vector>

namespace feedhorn::core {
class Recipe;
}

namespace feedhorn::app {

struct RecipeArguments {
  std::string recipe;
  std::vector<std::string> assignments;
  std::vector<std::string> choices;
  int threads = 0;
  std::string report_path;
  std::string command;
  std::vector<std::string> variations;
  int repeats = 3;
};

core::Recipe load_recipe(const RecipeArguments& arguments);

/// Each returns the exit status.
int run_recipe(const RecipeArguments& arguments, bool dry_run);
int compare_variants(const RecipeArguments& arguments);

}  // namespace feedhorn::app
