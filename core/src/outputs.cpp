#include "outputs.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <exception>
#include <filesystem>
#include <fstream>

#include "failure.hpp"

namespace feedhorn::core {
namespace {

namespace fs = std::filesystem;

// A signal handler can take no lock and walk no container.
std::array<std::atomic<const char*>, 4096> pending_files;
std::atomic<unsigned> files_named;
std::atomic<bool> holding_signals;
std::atomic<int> held_signal;

void swap_pending(const char* from, const char* to) {
  for (auto& slot : pending_files) {
    const char* expected = from;
    if (slot.compare_exchange_strong(expected, to)) return;
  }
}

void remove_pending_and_die(int signal) {
  if (holding_signals && (held_signal.exchange(signal) != SIGINT || signal != SIGINT)) return;
  Outputs::remove_pending();
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

fs::path normal_form(const std::string& path) {
  std::error_code ignored;
  return fs::weakly_canonical(fs::absolute(path), ignored);
}

}  // namespace

void Outputs::remove_pending() {
  for (auto& slot : pending_files) {
    if (const char* path = slot.load()) unlink(path);
  }
}

Outputs::~Outputs() {
  if (shared_tag_ && std::uncaught_exceptions() > 0) {
    // Moving a deque keeps its names where pending_files points.
    static std::deque<std::deque<File>> abandoned;
    abandoned.push_back(std::move(files_));
    return;
  }
  for (const File& file : files_) {
    unlink(file.temporary.c_str());
    swap_pending(file.temporary.c_str(), nullptr);
  }
}

void Outputs::clean_up_on_signals() {
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) {
    // Under nohup the signal is ignored, and must stay so.
    if (std::signal(signal, remove_pending_and_die) == SIG_IGN) std::signal(signal, SIG_IGN);
  }
}

bool Outputs::hold_signals(bool hold) {
  holding_signals = hold;
  if (!hold && held_signal != 0) remove_pending_and_die(held_signal);
  return held_signal != 0;
}

const std::string& Outputs::add(const std::string& path) {
  const auto refuse = [&](const std::string& reason) {
    return Failure(fmt::format("cannot write {}: {}", path, reason));
  };
  const fs::path folder = fs::absolute(path).parent_path();
  const fs::path target = normal_form(path);
  std::error_code error;
  const fs::file_status status = fs::status(path, error);
  if (error == std::errc::filename_too_long) throw refuse(error.message());
  if (fs::exists(status) && !fs::is_regular_file(status)) throw refuse("it is not a plain file");
  if (!fs::is_directory(folder, error)) throw refuse("no such folder: " + folder.string());
  if (access(folder.c_str(), W_OK) != 0) throw refuse(std::strerror(errno));
  if (!targets_.insert(target.string()).second) throw refuse("two outputs have this name");
  for (const std::string& input : inputs_) {
    if ((target / "").string().starts_with((normal_form(input) / "").string())) {
      throw refuse("that would change the input " + input);
    }
  }
  const fs::path temporary =
      folder / fmt::format(".feedhorn-{}-{}.part", shared_tag_.value_or(getpid()), files_named++);
  const File& file = files_.emplace_back(File{path, temporary.string()});
  swap_pending(nullptr, file.temporary.c_str());
  return file.temporary;
}

// A pipe has no normal form, and no output can replace it.
void Outputs::protect(const std::string& input) {
  if (!normal_form(input).empty()) inputs_.push_back(input);
}

void Outputs::commit() {
  for (const File& file : files_) {
    if (access(file.temporary.c_str(), F_OK) != 0) {
      throw Failure(file.path + " was promised by a stage but not written", FH_FAILED);
    }
  }
  for (const File& file : files_) {
    if (std::rename(file.temporary.c_str(), file.path.c_str()) != 0) {
      throw Failure(fmt::format("cannot write {}: {}", file.path, std::strerror(errno)), FH_FAILED);
    }
  }
}

std::vector<std::string> Outputs::paths() const {
  std::vector<std::string> paths;
  for (const File& file : files_) paths.push_back(file.path);
  return paths;
}

void write_text(const std::string& path, const std::string& name, const std::string& text) {
  std::ofstream file(path);
  file << text;
  file.close();
  if (!file)
    throw Failure(fmt::format("cannot write {}: {}", name, std::strerror(errno)), FH_FAILED);
}

}  // namespace feedhorn::core
