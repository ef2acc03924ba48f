#include "machine.hpp"

#include <sched.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <fstream>
#include <thread>

namespace feedhorn::core {
namespace {

/// What follows the colon on the first line that starts with `key`.
std::string field_of(const char* path, const char* key) {
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) {
    const size_t start = line.find_first_not_of(" \t", line.find(':') + 1);
    if (line.starts_with(key) && start != std::string::npos) return line.substr(start);
  }
  return "";
}

}  // namespace

const char* version() { return FEEDHORN_VERSION; }

std::filesystem::path install_prefix() {
  return std::filesystem::read_symlink("/proc/self/exe").parent_path().parent_path();
}

int usable_cores() {
  cpu_set_t mask;
  int cores = sched_getaffinity(0, sizeof(mask), &mask) == 0
                  ? CPU_COUNT(&mask)
                  : static_cast<int>(std::thread::hardware_concurrency());
  double quota = 0;
  double period = 0;
  if (std::ifstream("/sys/fs/cgroup/cpu.max") >> quota >> period && period > 0) {
    cores = std::min(cores, static_cast<int>(std::ceil(quota / period)));
  }
  return std::max(cores, 1);
}

std::string processor_name() { return field_of("/proc/cpuinfo", "model name"); }

uint64_t peak_resident_bytes() {
  return std::strtoull(field_of("/proc/self/status", "VmHWM").c_str(), nullptr, 10) * 1024;
}

}  // namespace feedhorn::core
