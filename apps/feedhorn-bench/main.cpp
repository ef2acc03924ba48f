#include <CLI/CLI.hpp>
#include <cstdio>

#include "embedded_host.hpp"
#include "feedhorn/gridder.hpp"
#include "imaging_bench.hpp"
#include "reduce_bench.hpp"
#include "world.hpp"

namespace {

using namespace feedhorn;

struct Options {
  std::string name;
  std::string device = "auto";
  std::string fft = "auto";
  std::string gridder = "auto";
  std::string reduce = "auto";
  std::string strategy = "auto";
  std::string direction = "both";
  std::string stations;
  std::string export_folder;
  double epsilon = 1e-4;
  double integration = 0;
  int threads = 0;
  int repeats = 3;
  int shrink = 1;
  uint64_t seed = 1;
};

Value run_imaging(Host host, const Options& options) {
  host.service<Gridder>();
  const double start_up = host.report()["seconds"].real();
  const bool wide = options.name == "image-wide";
  const double integration = options.integration > 0
                                 ? options.integration
                                 : (wide ? 32.0 : 4.0) * options.shrink * options.shrink;
  const bench::ImagingCase data(
      {(wide ? 16384 : 4096) / options.shrink, integration, options.stations, options.seed}, host);
  if (!options.export_folder.empty()) data.export_to(options.export_folder);
  Value result = Value::map({{"samples", data.samples},
                             {"size", data.grid.width},
                             {"epsilon", options.epsilon},
                             {"start_up_seconds", start_up}});
  if (options.direction != "degrid")
    result.set("grid", bench::time_gridding(host, data, options.repeats));
  if (options.direction != "grid")
    result.set("degrid", bench::time_degridding(host, data, options.repeats));
  return result;
}

Value run_reduce(Host host, const Options& options) {
  const int64_t count = 64'000'000 / (options.shrink * options.shrink);
  Value result = Value::map({{"bytes", 4 * count}});
  for (const auto& [name, kind] : {std::pair("to_root", FH_REDUCE_TO_ROOT),
                                   {"to_all", FH_REDUCE_TO_ALL},
                                   {"scatter", FH_REDUCE_SCATTER}}) {
    result.set(name, bench::time_reduction(host, kind, count, options.repeats));
  }
  return result;
}

int run(const Options& options) {
  const Value gridder = Value::map(
      {{"plugin", options.gridder}, {"epsilon", options.epsilon}, {"strategy", options.strategy}});
  const Value use = Value::map({{"device", options.device},
                                {"fft", options.fft},
                                {"reduce", options.reduce},
                                {"gridder", gridder}});
  const core::EmbeddedHost embedded(core::json_text(ValueView(use).get()), options.threads);
  const Host host(embedded.get());
  const Ranks ranks(host);
  if (ranks.count > 1 && !options.export_folder.empty()) throw Error("--export needs one rank");
  Value result = options.name == "reduce" ? run_reduce(host, options) : run_imaging(host, options);
  const bool accurate = std::ranges::all_of(result.items(), [&](const Value& item) {
    return !item.has("error") || item["error"].real() <= options.epsilon;
  });

  const Value report = host.report();
  result.set("case", options.name).set("shrink", options.shrink);
  for (const char* key : {"processor", "ranks", "threads"}) result.set(key, report[key]);
  Value memory;
  for (const std::string& key : report["peak_memory"].keys()) {
    memory.set(key, std::llround(ranks.reduced(report["peak_memory"][key].real(), FH_MAX)));
  }
  Value backends;
  for (const std::string& role : report["backends"].keys()) {
    backends.set(role, Value(report["backends"][role]["results"])
                           .set("plugin", report["backends"][role]["plugin"]));
  }
  result.set("peak_memory", memory).set("backends", backends);
  if (ranks.rank == 0) std::puts(core::json_text(ValueView(result).get()).c_str());
  if (!accurate) throw Error("the error is above epsilon");
  return 0;
}

}  // namespace

int main(int argc, char** argv) try {
  Options options;
  CLI::App program("Generates a case, runs it through the plugins, checks it and prints JSON.",
                   "feedhorn-bench");
  program.option_defaults()->always_capture_default();
  program.add_option("case", options.name)
      ->required()
      ->check(CLI::IsMember({"image-dense", "image-wide", "image-ranks", "reduce"}));
  program.add_option("--device", options.device, "A plugin of this role");
  program.add_option("--fft", options.fft, "A plugin of this role");
  program.add_option("--gridder", options.gridder, "A plugin of this role");
  program.add_option("--reduce", options.reduce, "A plugin of this role");
  program.add_option("--strategy", options.strategy, "Of the gridder");
  program
      .add_option("--integration", options.integration,
                  "Seconds between rows, for more or fewer samples")
      ->check(CLI::Range(0.1, 3600.0));
  program.add_option("--direction", options.direction)
      ->check(CLI::IsMember({"both", "grid", "degrid"}));
  program.add_option("--epsilon", options.epsilon)->check(CLI::Range(1e-6, 1e-2));
  program.add_option("--threads", options.threads, "0: all cores that may be used")
      ->check(CLI::Range(0, 4096));
  program
      .add_option("--repeats", options.repeats, "After one run to warm up; 0 times just that run")
      ->check(CLI::Range(0, 1000));
  program
      .add_option("--shrink", options.shrink,
                  "For small machines: N squared times fewer pixels and samples")
      ->check(CLI::Range(1, 64));
  program.add_option("--stations", options.stations,
                     "A table of east, north, up instead of the built-in array");
  program.add_option("--seed", options.seed);
  program.add_option("--export", options.export_folder, "Also write the case here, for a peer")
      ->check(CLI::ExistingDirectory);
  try {
    program.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return program.exit(error) == 0 ? 0 : 2;
  }
  return run(options);
} catch (const std::exception& error) {
  return core::report_failure("feedhorn-bench", error);
}
