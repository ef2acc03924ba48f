// Warnings and progress on standard error. Safe to use from any thread.
#pragma once

#include <chrono>
#include <map>
#include <mutex>
#include <string>
#include <vector>

namespace feedhorn::core {

using Clock = std::chrono::steady_clock;

inline double seconds_since(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

/// Writes to standard error. A log that is full or closed is no reason to fail.
void tell_user(const std::string& text) noexcept;

/// A bar for a task that is `fraction` done and has `seconds_left` to go (negative: unknown).
std::string progress_line(const std::string& task, double fraction, double seconds_left);

class Console {
 public:
  Console();
  Console(const Console&) = delete;
  Console& operator=(const Console&) = delete;
  ~Console();

  /// Warnings are then only kept, for the first rank to show.
  void silence() { silent_ = true; }

  /// The same text is shown only once.
  void warn(const std::string& message);
  /// Draws only on a terminal, and only once the run has lasted a second.
  void progress(const std::string& task, double fraction);

  std::vector<std::string> warnings() const;

 private:
  struct Start {
    Clock::time_point time;
    double fraction;
  };
  void erase_bar();

  mutable std::mutex mutex_;
  bool terminal_;
  bool silent_ = false;
  bool bar_shown_ = false;
  Clock::time_point next_draw_;
  std::map<std::string, Start> tasks_;
  std::vector<std::string> warnings_;
};

}  // namespace feedhorn::core
