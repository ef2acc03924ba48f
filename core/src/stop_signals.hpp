// What SIGINT, SIGTERM and SIGHUP do: remove the temporary files, or wait for a safe moment.
#pragma once

#include <array>
#include <csignal>

namespace feedhorn::core {

/// Makes those signals remove all temporary files. For programs, not libraries.
void clean_up_on_signals();

/// See fh_host.hold_signals. A second SIGINT is not held, so that Ctrl-C twice stops any work.
bool hold_signals(bool hold);

/// The list of the whole process. It keeps the pointer, not a copy of the name.
void add_temporary(const char* path);
void forget_temporary(const char* path);
/// Safe in a signal handler.
void remove_temporaries();

/// While it lives, no signal that asks the process to end acts; one that came acts afterwards.
/// This also holds in a program that embeds the library, whose handlers are put back.
class SignalsDeferred {
 public:
  SignalsDeferred();
  SignalsDeferred(const SignalsDeferred&) = delete;
  SignalsDeferred& operator=(const SignalsDeferred&) = delete;
  ~SignalsDeferred();

 private:
  /// Batch systems send the last three before a job's time is up.
  static constexpr std::array kSignals{SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2, SIGXCPU};
  std::array<struct sigaction, kSignals.size()> earlier_{};
};

}  // namespace feedhorn::core
