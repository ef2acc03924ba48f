#include "commands.hpp"

#include <fmt/core.h>

#include "job.hpp"
#include "listings.hpp"
#include "wording.hpp"

namespace feedhorn::app {

int run_recipe(const RecipeArguments& arguments, bool dry_run) {
  core::Recipe recipe = core::Recipe::load(arguments.recipe);
  recipe.assign(arguments.assignments);
  recipe.use(arguments.choices);
  const core::Catalogue catalogue;
  int status = 0;
  core::Json report;
  {
    core::Job job(catalogue, std::move(recipe),
                  {arguments.threads, arguments.report_path, arguments.command});
    if (dry_run) {
      describe_dry_run(job);
      return 0;
    }
    status = job.run();
    report = job.report();
  }
  fmt::print(stderr, "feedhorn: {} in {:.2f} s; wrote {}\n", core::plain_text(report["status"]),
             report["seconds"].get<double>(),
             report["outputs"].empty() ? "nothing" : core::join(report["outputs"]));
  return status;
}

}  // namespace feedhorn::app
