// Loading one plugin library.
#pragma once

#include <filesystem>

#include "feedhorn/abi/plugin.h"
#include "json.hpp"

namespace feedhorn::core {

/// The library stays loaded for ever. Fails with FH_UNAVAILABLE and the loader's reason.
const fh_plugin& load_library(const std::filesystem::path& path);

/// What the build writes beside a library, so that it can be listed without being loaded.
Json manifest_of(const fh_plugin& plugin, const std::filesystem::path& library);

}  // namespace feedhorn::core
