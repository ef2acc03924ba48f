#include "library.hpp"

#include <dlfcn.h>
#include <fmt/core.h>

#include <boost/dll/shared_library.hpp>

#include "failure.hpp"

namespace feedhorn::core {
namespace {

/// Boost wraps the loader's text in its own, and appends an unrelated errno.
std::string loader_reason(const std::string& message) {
  const std::string marker = "dlerror: ";
  const size_t start = message.find(marker);
  const size_t end = message.rfind("): ");
  if (start == std::string::npos || end == std::string::npos || end < start) return message;
  return message.substr(start + marker.size(), end - start - marker.size());
}

}  // namespace

const fh_plugin& load_library(const std::filesystem::path& path) {
  namespace mode = boost::dll::load_mode;
  const auto refuse = [&](const std::string& reason) {
    return Failure(fmt::format("cannot load {}: {}", path.filename().string(), reason),
                   FH_UNAVAILABLE);
  };
  const fh_plugin* plugin = nullptr;
  try {
    const boost::dll::shared_library library(
        std::filesystem::absolute(path).string(),
        mode::rtld_now | mode::rtld_local | static_cast<mode::type>(RTLD_NODELETE));
    if (!library.has(FH_ENTRY_POINT)) throw refuse("it does not export " FH_ENTRY_POINT);
    plugin = library.get<fh_entry_point>(FH_ENTRY_POINT)();
  } catch (const boost::dll::fs::system_error& error) {
    throw refuse(loader_reason(error.what()));
  }
  if (plugin == nullptr || plugin->size < sizeof(fh_plugin)) {
    throw refuse("its entry point returned no plugin");
  }
  if (plugin->abi_revision > FH_ABI_REVISION) {
    throw refuse(fmt::format("it needs ABI revision {} and this Feedhorn has {}",
                             plugin->abi_revision, FH_ABI_REVISION));
  }
  return *plugin;
}

Json manifest_of(const fh_plugin& plugin, const std::filesystem::path& library) {
  return {{"feedhorn_plugin", plugin.abi_revision},
          {"library", library.filename().string()},
          {"description", to_json(plugin.description)}};
}

}  // namespace feedhorn::core
