#include "trace.hpp"

#include <algorithm>
#include <cmath>

#include "json.hpp"
#include "wording.hpp"

namespace feedhorn::core {

void Trace::add(const std::string& owner, const char* phase, double seconds) {
  if (!enabled_) return;
  const std::lock_guard lock(mutex_);
  if (spans_.size() == kMostSpans) return;
  const int64_t end = std::llround(1e9 * seconds_since(started_));
  const std::string name = phase == nullptr ? owner : owner + ": " + phase;
  Track& track =
      tracks_.try_emplace({name, std::this_thread::get_id()}, Track{tracks_.size() + 1, name})
          .first->second;
  // A plugin may report a sum of times, which would reach back into the span before.
  spans_.push_back(
      {&track, std::clamp<int64_t>(end - std::llround(1e9 * seconds), track.end, end), end});
  track.end = end;
}

bool Trace::is_full() const {
  const std::lock_guard lock(mutex_);
  return spans_.size() == kMostSpans;
}

std::string Trace::text(const World& world) const {
  // Ranks leave a collective at nearly the same moment, which aligns their clocks.
  world.max(0);
  const double now = seconds_since(started_);
  const int64_t shift = std::llround(1e9 * (world.max(now) - now));
  const auto microseconds = [](int64_t time) { return static_cast<double>(time) / 1000; };

  std::vector<std::string> events;
  const auto add_event = [&](const char* type, const std::string& name, size_t track,
                             const Json& rest) {
    // Viewers take process 0 for the idle task.
    Json event{{"ph", type}, {"name", name}, {"pid", world.rank() + 1}, {"tid", track}};
    event.update(rest);
    events.push_back(to_text(event));
  };
  add_event("M", "process_name", 0, {{"args", {{"name", "rank " + std::to_string(world.rank())}}}});
  {
    const std::lock_guard lock(mutex_);
    for (const auto& [key, track] : tracks_)
      add_event("M", "thread_name", track.number, {{"args", {{"name", track.name}}}});
    for (const Span& span : spans_) {
      add_event(
          "X", span.track->name, span.track->number,
          {{"ts", microseconds(span.start + shift)}, {"dur", microseconds(span.end - span.start)}});
    }
  }
  return "{\"traceEvents\": [\n" + join(world.gather(join(events, ",\n")), ",\n") + "\n]}\n";
}

}  // namespace feedhorn::core
