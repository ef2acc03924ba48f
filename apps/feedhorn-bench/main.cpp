#include <CLI/CLI.hpp>
#include <cstdio>

#include "embedded_host.hpp"
#include "feedhorn/gridder.hpp"
#include "imaging_bench.hpp"

namespace {

using namespace feedhorn;

struct Options {
  std::string name;
  std::string device = "auto";
  std::string fft = "auto";
  std::string gridder = "auto";
  std::string direction = "both";
  std::string stations;
  std::string export_folder;
  double epsilon = 1e-4;
  int threads = 0;
  int repeats = 3;
  int shrink = 1;
  uint64_t seed = 1;
};

int run(const Options& options) {
  const Value use = Value::map(
      {{"device", options.device},
       {"fft", options.fft},
       {"gridder", Value::map({{"plugin", options.gridder}, {"epsilon", options.epsilon}})}});
  const core::EmbeddedHost embedded(core::json_text(ValueView(use).get()), options.threads);
  const Host host(embedded.get());
  host.service<Gridder>();
  const double start_up = host.report()["seconds"].real();

  const bool dense = options.name == "image-dense";
  const bench::ImagingCase data(
      {(dense ? 4096 : 16384) / options.shrink,
       (dense ? 4.0 : 32.0) * options.shrink * options.shrink, options.stations, options.seed},
      host.threads());
  if (!options.export_folder.empty()) data.export_to(options.export_folder);
  Value result = Value::map({{"case", options.name},
                             {"shrink", options.shrink},
                             {"samples", data.values.size()},
                             {"size", data.grid.width},
                             {"epsilon", options.epsilon},
                             {"start_up_seconds", start_up}});
  bool accurate = true;
  for (const auto& [direction, time] :
       {std::pair("grid", &bench::time_gridding), {"degrid", &bench::time_degridding}}) {
    if (options.direction != "both" && options.direction != direction) continue;
    result.set(direction, time(host, data, options.repeats));
    accurate = accurate && result[direction]["error"].real() <= options.epsilon;
  }
  const Value report = host.report();
  for (const char* key : {"peak_memory", "processor", "threads"}) result.set(key, report[key]);
  Value backends;
  for (const std::string& role : report["backends"].keys()) {
    backends.set(role, Value(report["backends"][role]["results"])
                           .set("plugin", report["backends"][role]["plugin"]));
  }
  std::puts(core::json_text(ValueView(result.set("backends", backends)).get()).c_str());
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
      ->check(CLI::IsMember({"image-dense", "image-wide"}));
  program.add_option("--device", options.device, "A plugin of this role");
  program.add_option("--fft", options.fft, "A plugin of this role");
  program.add_option("--gridder", options.gridder, "A plugin of this role");
  program.add_option("--direction", options.direction)
      ->check(CLI::IsMember({"both", "grid", "degrid"}));
  program.add_option("--epsilon", options.epsilon)->check(CLI::Range(1e-6, 1e-2));
  program.add_option("--threads", options.threads, "0: all cores that may be used")
      ->check(CLI::Range(0, 4096));
  program.add_option("--repeats", options.repeats, "After one run to warm up")
      ->check(CLI::Range(1, 1000));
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
  std::fprintf(stderr, "feedhorn-bench: error: %s\n", error.what());
  return 1;
}
