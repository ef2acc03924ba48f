// Loading one plugin library.
#pragma once

#include <filesystem>

#include "feedhorn/abi/plugin.h"
#include "json.hpp"

namespace feedhorn::core {

/// The library stays loaded for ever. Fails with FH_UNAVAILABLE and the loader's reason.
const fh_plugin& load_library(const std::filesystem::path& path);

/// Fails if this host is too old for a plugin.
void check_abi_revision(uint64_t needed);
/// Fails unless the keys that the host reads have their types, so that it may rely on them.
void check_description(const Json& description);

/// What the build writes beside a library, so that it can be listed without being loaded.
Json manifest_of(const fh_plugin& plugin, const std::filesystem::path& library);

}  // namespace feedhorn::core
