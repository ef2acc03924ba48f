// Facts about the running process and the machine under it.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>

namespace feedhorn::core {

const char* version();

/// The folder above the one that holds the program.
std::filesystem::path install_prefix();

/// The cores that this process may use: its affinity mask, cut to its CPU quota.
int usable_cores();

std::string processor_name();
uint64_t peak_resident_bytes();

}  // namespace feedhorn::core
