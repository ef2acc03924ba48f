// For cases that time a whole pipeline, from a file in memory.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>

#include "feedhorn/tensor.hpp"
#include "options.hpp"

namespace feedhorn::bench {

/// Ordinary host memory that a reader can open, as it would a file in the page cache.
class MemoryFile {
 public:
  MemoryFile();
  MemoryFile(const MemoryFile&) = delete;
  MemoryFile& operator=(const MemoryFile&) = delete;
  ~MemoryFile();

  std::string path() const;
  /// Many threads may call it at once.
  void write(int64_t offset, const void* data, int64_t bytes) const;

 private:
  int descriptor_;
};

/// Runs pipelines on backends that stay started. Outputs are removed at the end.
class StageRuns {
 public:
  /// Sees each packet that reaches a stage without an output, in host memory.
  using Observer = std::function<void(const std::string& maker, const Packet& packet)>;

  explicit StageRuns(const Options& options);
  StageRuns(const StageRuns&) = delete;
  StageRuns& operator=(const StageRuns&) = delete;
  ~StageRuns();

  /// A new name each time.
  std::string output_path();
  /// `stages` is a recipe's list. Returns the seconds from its dry run to its last packet.
  double run(const Value& stages, const Observer& observer = {});
  /// The last run's report: "stages" by id, "backends" and "peak_memory".
  const Value& report() const { return report_; }

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
  Value report_;
  int outputs_ = 0;
};

}  // namespace feedhorn::bench
