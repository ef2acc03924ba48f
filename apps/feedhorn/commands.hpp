// The commands that take a recipe.
#pragma once

#include <string>
#include <vector>

namespace feedhorn::core {
class Catalogue;
class Recipe;
}  // namespace feedhorn::core

namespace feedhorn::app {

struct RecipeArguments {
  std::string recipe;
  std::vector<std::string> assignments;
  std::vector<std::string> choices;
  std::vector<std::string> insertions;
  std::vector<std::string> settings;
  int threads = 0;
  std::string report_path;
  std::string trace_path;
  bool as_json = false;
  std::string command;
  std::vector<std::string> variations;
  int repeats = 3;
};

core::Recipe load_recipe(const core::Catalogue& catalogue, const RecipeArguments& arguments);

/// Each returns the exit status.
int run_recipe(const RecipeArguments& arguments, bool dry_run);
int compare_variants(const RecipeArguments& arguments);

}  // namespace feedhorn::app
