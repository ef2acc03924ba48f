#include "machine.hpp"

#include <dlfcn.h>
#include <link.h>
#include <malloc.h>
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

/// The value of the first of these environment variables that is set, or -1.
int first_number_of(std::initializer_list<const char*> names) {
  for (const char* name : names) {
    if (const char* value = std::getenv(name))
      return static_cast<int>(std::strtol(value, nullptr, 10));
  }
  return -1;
}

/// The program or the shared library that holds this code.
std::filesystem::path own_file() noexcept {
  Dl_info symbol{};
  void* found = nullptr;
  dladdr1(reinterpret_cast<void*>(&own_file), &symbol, &found, RTLD_DL_LINKMAP);
  const char* library = found == nullptr ? "" : static_cast<link_map*>(found)->l_name;
  std::error_code ignored;
  return std::filesystem::canonical(*library == 0 ? "/proc/self/exe" : library, ignored);
}

// Found while loading, since a library's name may be relative to a directory that is then left.
const std::filesystem::path kOwnFile = own_file();

}  // namespace

const char* version() { return FEEDHORN_VERSION; }

std::filesystem::path install_prefix() {
  if (kOwnFile.empty()) throw std::runtime_error("cannot find where Feedhorn is installed");
  return kOwnFile.parent_path().parent_path();
}

std::vector<double> allowed_cores(int process) {
  cpu_set_t mask;
  const bool known = sched_getaffinity(process, sizeof(mask), &mask) == 0;
  std::vector<double> cores(CPU_SETSIZE);
  for (unsigned core = 0; core < cores.size(); ++core) {
    cores[core] =
        (known ? CPU_ISSET(core, &mask) : core < std::thread::hardware_concurrency()) ? 1 : 0;
  }
  return cores;
}

double core_quota() {
  double quota = 0;
  double period = 0;
  const bool limited = std::ifstream("/sys/fs/cgroup/cpu.max") >> quota >> period && period > 0;
  return limited ? std::ceil(quota / period) : HUGE_VAL;
}

int launcher_rank() {
  return first_number_of({"OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK", "PMI_ID"});
}

int launcher_size() {
  if (launcher_rank() < 0) return 0;
  return std::max(launcher_rank() + 1,
                  first_number_of({"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "MPI_LOCALNRANKS",
                                   "SLURM_STEP_NUM_TASKS"}));
}

std::string processor_name() { return field_of("/proc/cpuinfo", "model name"); }

uint64_t peak_resident_bytes() {
  return std::strtoull(field_of("/proc/self/status", "VmHWM").c_str(), nullptr, 10) * 1024;
}

bool reset_peak_resident_bytes() {
  malloc_trim(0);
  // See clear_refs in proc(5).
  return static_cast<bool>(std::ofstream("/proc/self/clear_refs") << "5" << std::flush);
}

void let_idle_threads_sleep() {
  if (std::getenv("OMP_WAIT_POLICY") != nullptr) return;
  // Some 20 microseconds, which is about what waking a thread costs. GCC's default is 300000.
  setenv("GOMP_SPINCOUNT", "1000", /*replace=*/0);
}

}  // namespace feedhorn::core
