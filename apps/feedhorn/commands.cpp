#include "commands.hpp"

#include <fmt/core.h>

#include "console.hpp"
#include "job.hpp"
#include "listings.hpp"
#include "wording.hpp"

namespace feedhorn::app {
namespace {

std::string outputs_in_brief(std::vector<std::string> paths) {
  constexpr size_t kMostNamed = 12;
  if (paths.empty()) return "nothing";
  if (paths.size() <= kMostNamed) return core::join(paths);
  // The page comes last, and is what most users open first.
  const std::string last = paths.back();
  const size_t others = paths.size() - kMostNamed / 2 - 1;
  paths.resize(kMostNamed / 2);
  return fmt::format("{}, {} more files, and {}", core::join(paths), others, last);
}

}  // namespace

core::Recipe load_recipe(const RecipeArguments& arguments) {
  core::Recipe recipe = core::Recipe::load(arguments.recipe);
  recipe.assign(arguments.assignments);
  recipe.use(arguments.choices);
  return recipe;
}

int run_recipe(const RecipeArguments& arguments, bool dry_run) {
  const core::Catalogue catalogue;
  core::Job job(catalogue, load_recipe(arguments),
                {arguments.threads, arguments.report_path, arguments.command});
  const bool speaks = job.session().world().rank() == 0;
  if (dry_run) {
    if (speaks) describe_dry_run(job);
    return 0;
  }
  job.run();
  const int status = job.commit();
  if (!speaks) return status;
  if (const auto& moved = job.session().outputs().moved_aside(); !moved.empty()) {
    core::tell_user(fmt::format("feedhorn: moved an earlier run's outputs aside, to {}\n",
                                outputs_in_brief(moved)));
  }
  const core::Json report = job.report();
  core::tell_user(fmt::format("feedhorn: {} in {:.2f} s; wrote {}\n",
                              core::plain_text(report["status"]), report["seconds"].get<double>(),
                              outputs_in_brief(report["outputs"])));
  return status;
}

}  // namespace feedhorn::app
