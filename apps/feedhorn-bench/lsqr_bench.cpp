// Runs the stages of a recipe on the random Gaia system, and sets the time beside one plain read.
#include <cmath>

#include "bandwidth.hpp"
#include "cases.hpp"
#include "job.hpp"

namespace feedhorn::bench {
namespace {

using core::Json;

constexpr int64_t kRowsOfStar = 1152;
constexpr int64_t kRowBytes = 220;

Json run_stages(const Options& options, int64_t stars) {
  const double fewer = options.shrink * options.shrink;
  const Json system{{"plugin", "simulate-gaia"},
                    {"stars", stars},
                    {"attitude_coefficients", std::llround(230489 / fewer)},
                    {"pixel_columns", std::max(1LL, std::llround(1966 / fewer))}};
  const Json solve{{"plugin", "solve"}, {"fixed_iterations", options.text("iterations", "300")}};
  const Json use{{"device", options.device},
                 {"reduce", options.reduce},
                 {"solver", {{"plugin", "auto"}, {"one_pass", options.number("passes", 1) == 1}}}};
  const Json recipe{{"feedhorn", 1},
                    {"use", use},
                    {"stages", Json::array({system, {{"plugin", "arrange-system"}}, solve})}};
  const core::Catalogue catalogue;
  core::Job job(catalogue, core::Recipe(options.name, recipe),
                {.threads = options.threads, .silent = true});
  job.run();
  return job.report();
}

}  // namespace

Value run_lsqr(Host host, const Options& options) {
  const Ranks ranks(host);
  const int64_t stars = 40000 / (options.shrink * options.shrink);
  const Json report = run_stages(options, stars);
  const Json& solver = report["backends"]["solver"];
  const Json& stages = report["stages"];
  const Json& memory = report["peak_memory"];
  const int64_t bytes = stars * kRowsOfStar * kRowBytes;
  const double seconds = solver["results"]["seconds_per_iteration"];
  const double bandwidth = measure_bandwidth(host, std::min(bytes, int64_t{4} << 30));
  const double peak =
      ranks.reduced(memory.value("device_bytes", memory["host_bytes"].get<double>()), FH_SUM);
  const double set_up =
      stages[1]["seconds"].get<double>() + stages[2]["phases"].value("transfer", 0.0) +
      stages[2]["seconds"].get<double>() - solver["phases"]["iterate"].get<double>();
  return Value::map({{"rows", stars * kRowsOfStar},
                     {"system_bytes", bytes},
                     {"iterations", solver["results"]["iterations"].get<int64_t>()},
                     {"passes", solver["results"]["passes"].get<int64_t>()},
                     {"seconds_per_iteration", seconds},
                     {"bandwidth", bandwidth},
                     {"reads_per_iteration", seconds * bandwidth / static_cast<double>(bytes)},
                     {"memory_over_system", peak / static_cast<double>(bytes)},
                     {"generate_seconds", stages[0]["seconds"].get<double>()},
                     {"set_up_seconds", set_up},
                     {"error", stages[2]["results"].value("largest_error", 0.0)},
                     {"tolerance", options.number("tolerance", 1e-8)}});
}

}  // namespace feedhorn::bench
