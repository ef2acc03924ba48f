#include "stage_runs.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <filesystem>

#include "runner.hpp"
#include "timing.hpp"

namespace feedhorn::bench {
namespace {

core::Json json_of(const Value& value) { return core::to_json(ValueView(value).get()); }
Value value_of(const core::Json& json) { return Value::copy_of(core::AbiValue(json).get()); }

}  // namespace

MemoryFile::MemoryFile() : descriptor_(memfd_create("feedhorn-bench", MFD_CLOEXEC)) {
  if (descriptor_ < 0)
    throw Error(std::string("cannot make a file in memory: ") + std::strerror(errno));
}

MemoryFile::~MemoryFile() { close(descriptor_); }

std::string MemoryFile::path() const { return "/proc/self/fd/" + std::to_string(descriptor_); }

void MemoryFile::write(int64_t offset, const void* data, int64_t bytes) const {
  for (int64_t done = 0; done < bytes;) {
    const ssize_t put =
        pwrite(descriptor_, static_cast<const char*>(data) + done, bytes - done, offset + done);
    if (put < 0) throw Error(std::string("cannot fill a file in memory: ") + std::strerror(errno));
    done += put;
  }
}

struct StageRuns::Parts {
  explicit Parts(const Options& options)
      : session(catalogue, core::parse_bindings({{"device", options.device}, {"fft", options.fft}}),
                options.threads) {}

  core::Catalogue catalogue;
  core::Session session;
};

StageRuns::StageRuns(const Options& options) : parts_(std::make_unique<Parts>(options)) {}
StageRuns::~StageRuns() = default;

std::string StageRuns::output_path() {
  return std::filesystem::temp_directory_path() / ("feedhorn-bench-" + std::to_string(outputs_++));
}

double StageRuns::run(const Value& stages, const Observer& observer) {
  const core::Recipe recipe("the case", {{"feedhorn", 1}, {"stages", json_of(stages)}});
  core::Observer watch;
  if (observer) {
    watch = [&](const core::Node& maker, const core::HeldPacket& packet) {
      observer(maker.id, Packet::share(*core::HeldPacket::View(packet).get()));
    };
  }
  std::unique_ptr<core::Pipeline> pipeline;
  const double seconds = seconds_of([&] {
    pipeline = std::make_unique<core::Pipeline>(parts_->session, recipe.stages());
    core::run_pipeline(parts_->session, *pipeline, watch);
  });
  const auto brief = [](const core::Json& summary) {
    core::Json kept;
    for (const char* key : {"plugin", "seconds", "phases", "results"}) {
      if (summary.contains(key)) kept[key] = summary[key];
    }
    return kept;
  };
  const core::Json whole = parts_->session.report();
  core::Json report{{"peak_memory", whole["peak_memory"]}};
  for (const auto& [role, backend] : whole["backends"].items())
    report["backends"][role] = brief(backend);
  for (const core::Node& node : pipeline->nodes())
    report["stages"][node.id] = brief(node.instance->summary());
  report_ = value_of(report);
  return seconds;
}

}  // namespace feedhorn::bench
