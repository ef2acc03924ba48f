#include "session.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <fstream>

#include "failure.hpp"
#include "machine.hpp"
#include "parameters.hpp"
#include "wording.hpp"

namespace feedhorn::core {
namespace {

namespace fs = std::filesystem;

bool serves(const PluginEntry& entry, const std::string& device) {
  return entry.device == device || entry.device == "any";
}

bool declares(const PluginEntry& entry, const std::string& key) {
  return std::ranges::count(parameter_names(entry.parameters), key) != 0;
}

/// Judged from the manifest alone, so that a format whose library is missing can be named.
bool may_be_of_format(const std::string& path, const PluginEntry& format) {
  std::error_code ignored;
  if (fs::is_directory(path, ignored)) {
    const std::string member = format.description.value("folder_holds", "");
    return !member.empty() && fs::exists(fs::path(path) / member, ignored);
  }
  if (format.description.contains("folder_holds")) return false;
  const std::string magic = format.description.value("file_begins", "");
  std::string start(magic.size(), '\0');
  return std::ifstream(path, std::ios::binary).read(start.data(), std::ssize(start)) &&
         start == magic;
}

}  // namespace

Session::Session(const Catalogue& catalogue, Bindings bindings, int threads)
    : catalogue_(catalogue),
      bindings_(std::move(bindings)),
      threads_(threads > 0 ? threads : usable_cores()) {
  for (const std::string& warning : catalogue_.warnings()) console_.warn(warning);
  for (const auto& [role, binding] : bindings_) check_binding(role, binding);
  for (const auto& [role, binding] : Bindings(bindings_)) {
    if (binding.plugin != "auto") service(role, run_device());
  }
}

// Newest first and comm last: other backends may need MPI to shut down.
Session::~Session() {
  std::shared_ptr<Instance> comm;
  for (; !services_.empty(); services_.pop_back()) {
    if (services_.back()->entry().role == "comm") comm = services_.back();
  }
}

void Session::check_binding(const std::string& role, const Binding& binding) const {
  std::set<std::string> roles = {"comm", "device", "fft", "gridder", "reduce", "solver"};
  for (const PluginEntry& entry : catalogue_.entries()) {
    if (entry.role != "stage" && entry.role != "format") roles.insert(entry.role);
  }
  if (!roles.contains(role))
    throw Failure(unknown_name("role", role, {roles.begin(), roles.end()}));
  if (binding.plugin != "auto") catalogue_.variants(role, binding.plugin);

  std::set<std::string> keys = {"plugin"};
  for (const PluginEntry* entry : catalogue_.of_role(role)) {
    for (const std::string& key : parameter_names(entry->parameters)) keys.insert(key);
  }
  for (const std::string& key : keys_of(binding.hints)) {
    if (!keys.contains(key)) {
      throw Failure(unknown_name("key", key, {keys.begin(), keys.end()})).within(role);
    }
  }
}

std::shared_ptr<Instance> Session::start(const PluginEntry& entry) {
  for (const auto& running : services_) {
    if (&running->entry() == &entry) return running;
  }
  const Binding& binding = bindings_[entry.role];
  const std::string label = fmt::format("{}={}", entry.role, entry.name);
  Json given = binding.plugin == entry.name ? binding.parameters : Json::object();
  for (const Json* source : {&binding.hints, &binding.parameters}) {
    for (const auto& [key, value] : source->items()) {
      if (declares(entry, key)) given[key] = value;
    }
  }
  try {
    auto instance = std::make_shared<Instance>(*this, entry,
                                               resolve_parameters(entry.parameters, given), label);
    return services_.emplace_back(std::move(instance));
  } catch (const Failure& failure) {
    if (failure.status() == FH_UNAVAILABLE) passed_over_[label] = failure.what();
    throw failure.within(label);
  }
}

std::string Session::obstacle_to(const std::string& device) const {
  for (const auto& [role, binding] : bindings_) {
    if (binding.plugin == "auto") continue;
    const auto variants = catalogue_.variants(role, binding.plugin);
    if (std::ranges::none_of(variants, [&](auto* entry) { return serves(*entry, device); })) {
      return fmt::format("{}={}", role, binding.plugin);
    }
  }
  return "";
}

const std::string& Session::run_device() {
  if (!run_device_.empty()) return run_device_;
  std::vector<std::string> reasons;
  for (const PluginEntry* entry : catalogue_.of_role("device")) {
    const std::string& named = bindings_["device"].plugin;
    if (named == "auto" ? entry->priority < 0 : named != entry->name) continue;
    if (const std::string obstacle = obstacle_to(entry->device); !obstacle.empty()) {
      reasons.push_back(fmt::format("{} does not run on device={}", obstacle, entry->name));
      continue;
    }
    try {
      start(*entry);
      return run_device_ = entry->device;
    } catch (const Failure& failure) {
      if (failure.status() != FH_UNAVAILABLE) throw;
      reasons.emplace_back(failure.what());
    }
  }
  throw Failure(reasons.empty() ? "no device plugin is installed" : join(reasons, "; "));
}

std::shared_ptr<Instance> Session::service(const std::string& role, const std::string& device) {
  for (const auto& running : services_) {
    if (running->entry().role == role && serves(running->entry(), device)) return running;
  }
  // Stages without GPU code get the CPU device, whichever device the run uses.
  const std::string wanted = role == "device" ? "auto" : bindings_[role].plugin;
  std::vector<std::string> reasons;
  for (const PluginEntry* entry : catalogue_.of_role(role)) {
    const bool eligible = wanted == "auto" ? entry->priority >= 0 : wanted == entry->name;
    if (!eligible || !serves(*entry, device)) continue;
    try {
      return start(*entry);
    } catch (const Failure& failure) {
      if (failure.status() != FH_UNAVAILABLE) throw;
      reasons.emplace_back(failure.what());
    }
  }
  if (!reasons.empty()) throw Failure(join(reasons, "; "));
  throw Failure(fmt::format("{}={}: no plugin for device={} is installed", role, wanted, device));
}

fh_device_info Session::device_info(const std::string& device) {
  const Instance& instance = *service("device", device);
  fh_device_info info{};
  info.size = sizeof(info);
  const auto* table = static_cast<const fh_device_v1*>(instance.table(FH_DEVICE_INTERFACE, 1));
  Instance::check(table->info(instance.self(), &info));
  return info;
}

std::shared_ptr<Instance> Session::open_file(const std::string& path) {
  if (access(path.c_str(), R_OK) != 0) throw Failure(std::strerror(errno)).within(path);
  outputs_.protect(path);
  std::vector<std::string> formats;
  std::vector<std::string> reasons;
  for (const PluginEntry* entry : catalogue_.of_role("format")) {
    formats.push_back(entry->name);
    if (!may_be_of_format(path, *entry)) continue;
    try {
      return std::make_shared<Instance>(*this, *entry, Json{{"path", path}}, path);
    } catch (const Failure& failure) {
      if (failure.status() != FH_UNAVAILABLE) throw;
      reasons.push_back(fmt::format("as {}: {}", entry->name, failure.what()));
    }
  }
  if (!reasons.empty()) throw Failure("cannot be read " + join(reasons, "; ")).within(path);
  throw Failure("not in any installed format (" + join(formats) + ")").within(path);
}

void Session::warn_of_idle_backends() {
  for (const auto& [role, binding] : bindings_) {
    if (binding.plugin != "auto" && !requested_roles_.contains(role)) {
      console_.warn(fmt::format("{}={} has no effect: nothing in this run needs that role", role,
                                binding.plugin));
    }
  }
}

void Session::mark_unconverged(const std::string& reason) {
  console_.warn(reason);
  unconverged_ = true;
}

Json Session::report() {
  Json backends = Json::object();
  Json memory{{"host_bytes", peak_resident_bytes()}};
  for (const auto& instance : services_) {
    const PluginEntry& entry = instance->entry();
    const bool secondary = !run_device_.empty() && !serves(entry, run_device_);
    backends[secondary ? entry.role + "@" + entry.device : entry.role] = instance->summary();
    if (entry.role == "device") {
      memory[entry.device == "cpu" ? "host_buffer_bytes" : "device_bytes"] =
          device_info(entry.device).peak;
    }
  }
  Json report{{"feedhorn_report", 1},
              {"version", version()},
              {"status", unconverged_ ? "not converged" : "done"},
              {"seconds", seconds_since(started_)},
              {"threads", threads_},
              {"processor", processor_name()},
              {"peak_memory", memory},
              {"warnings", console_.warnings()},
              {"outputs", outputs_.paths()},
              {"backends", backends},
              {"passed_over", passed_over_}};
  if (extend_report) extend_report(report);
  return report;
}

}  // namespace feedhorn::core
