#include "commands.hpp"

#include <fmt/core.h>

#include "job.hpp"
#include "listings.hpp"
#include "wording.hpp"

namespace feedhorn::app {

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
  const core::Json report = job.report();
  fmt::print(stderr, "feedhorn: {} in {:.2f} s; wrote {}\n", core::plain_text(report["status"]),
             report["seconds"].get<double>(),
             report["outputs"].empty() ? "nothing" : core::join(report["outputs"]));
  return status;
}

}  // namespace feedhorn::app
