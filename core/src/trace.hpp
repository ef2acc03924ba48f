// A run's timeline in the Trace Event format, which Perfetto opens.
#pragma once

#include <map>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "console.hpp"
#include "world.hpp"

namespace feedhorn::core {

class Trace {
 public:
  static constexpr size_t kMostSpans = 200'000;

  explicit Trace(bool enabled) : enabled_(enabled) {}

  /// Work of `owner` that has just ended; `phase` is null for a call of a stage. Any thread may
  /// call this.
  void add(const std::string& owner, const char* phase, double seconds);
  bool is_full() const;

  /// Collective. The file's text on the first rank.
  std::string text(const World& world) const;

 private:
  struct Track {
    size_t number;
    std::string name;
    int64_t end = 0;
  };
  /// In nanoseconds from `started_`.
  struct Span {
    const Track* track;
    int64_t start, end;
  };

  bool enabled_;
  Clock::time_point started_ = Clock::now();
  mutable std::mutex mutex_;
  /// One for each phase and thread, since the spans of a track may not overlap.
  std::map<std::pair<std::string, std::thread::id>, Track> tracks_;
  std::vector<Span> spans_;
};

}  // namespace feedhorn::core
