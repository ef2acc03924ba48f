#include "stop_signals.hpp"

#include <unistd.h>

#include <atomic>
#include <cstdint>
#include <mutex>
#include <thread>

namespace feedhorn::core {
namespace {

/// A signal handler can take no lock, so the list is a chain of blocks that are never freed.
struct Names {
  std::array<std::atomic<const char*>, 256> slots{};
  std::atomic<Names*> next = nullptr;
};
Names temporaries;
std::mutex adding;

std::atomic<bool> holding;
std::atomic<int> held_signal;

/// Taken by a SignalsDeferred, or for good by the handler that ends the process.
std::atomic<bool> busy;
std::atomic<uint64_t> deferred_signals;

void defer(int signal) { deferred_signals |= uint64_t{1} << signal; }

void clean_up_and_die(int signal) {
  if (holding && (held_signal.exchange(signal) != SIGINT || signal != SIGINT)) return;
  if (busy.exchange(true)) {
    defer(signal);
    return;
  }
  remove_temporaries();
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

}  // namespace

void clean_up_on_signals() {
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) {
    // Under nohup the signal is ignored, and must stay so.
    if (std::signal(signal, clean_up_and_die) == SIG_IGN) std::signal(signal, SIG_IGN);
  }
}

bool hold_signals(bool hold) {
  holding = hold;
  if (!hold && held_signal != 0) clean_up_and_die(held_signal);
  return held_signal != 0;
}

void add_temporary(const char* path) {
  const std::lock_guard lock(adding);
  for (Names* block = &temporaries;; block = block->next) {
    for (auto& slot : block->slots) {
      if (slot != nullptr) continue;
      slot = path;
      return;
    }
    if (block->next == nullptr) block->next = new Names;
  }
}

void forget_temporary(const char* path) {
  for (Names* block = &temporaries; block != nullptr; block = block->next) {
    for (auto& slot : block->slots) {
      if (slot != path) continue;
      slot = nullptr;
      return;
    }
  }
}

void remove_temporaries() {
  for (const Names* block = &temporaries; block != nullptr; block = block->next) {
    for (const auto& slot : block->slots) {
      if (const char* path = slot.load()) unlink(path);
    }
  }
}

SignalsDeferred::SignalsDeferred() {
  while (busy.exchange(true)) std::this_thread::yield();
  struct sigaction deferring{};
  deferring.sa_handler = defer;
  deferring.sa_flags = SA_RESTART;
  for (size_t i = 0; i < kSignals.size(); ++i) sigaction(kSignals[i], &deferring, &earlier_[i]);
}

SignalsDeferred::~SignalsDeferred() {
  for (size_t i = 0; i < kSignals.size(); ++i) sigaction(kSignals[i], &earlier_[i], nullptr);
  busy = false;
  const uint64_t came = deferred_signals.exchange(0);
  for (const int signal : kSignals) {
    if ((came >> signal & 1) != 0) kill(getpid(), signal);
  }
}

}  // namespace feedhorn::core
