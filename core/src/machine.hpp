// Facts about the running process and the machine under it.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

namespace feedhorn::core {

const char* version();

/// The folder above the one that holds the program, or libfeedhorn in another program.
std::filesystem::path install_prefix();

/// For each core, 1 if the process (0: this one) may run on it.
std::vector<double> allowed_cores(int process);
/// How many cores' worth of time the control group allows; infinite without a limit.
double core_quota();
/// The rank that an MPI launcher gave this process, or -1.
int launcher_rank();
/// How many processes an MPI launcher started, at least; 0 without a launcher.
int launcher_size();

std::string processor_name();
uint64_t peak_resident_bytes();
/// Lowers the peak to what the process holds at present. False if the system does not allow that.
bool reset_peak_resident_bytes();

/// Has OpenMP's idle threads sleep soon, unless the environment says how they wait. Call it before
/// a plugin is loaded or a thread is started.
void let_idle_threads_sleep();

}  // namespace feedhorn::core
