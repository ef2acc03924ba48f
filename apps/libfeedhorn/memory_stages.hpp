// Two built-in stages, through which a calling program gives and takes packets.
#pragma once

#include <cstddef>
#include <deque>
#include <map>
#include <string>
#include <vector>

#include "feedhorn/run.h"

namespace feedhorn::core {
class Catalogue;
}

namespace feedhorn::library {

/// Owns all that an fh_array points to, except perhaps the data.
class StoredArray {
 public:
  /// Fails for an array that cannot exist.
  explicit StoredArray(const fh_array& array);
  StoredArray(const StoredArray&) = delete;
  StoredArray& operator=(const StoredArray&) = delete;

  void copy_data();
  const fh_array& get() const { return array_; }
  uint64_t bytes() const { return bytes_; }

 private:
  std::string name_;
  std::vector<int64_t> shape_;
  std::vector<std::byte> data_;
  uint64_t bytes_;
  fh_array array_;
};

/// The header and the meta are JSON text.
struct StoredStream {
  struct Packet {
    std::string meta;
    std::deque<StoredArray> arrays;
  };
  std::string header;
  std::deque<Packet> packets;
};

/// By the id of the stage that emits them.
struct Streams {
  std::map<std::string, StoredStream> given;
  std::map<std::string, StoredStream> kept;
};

/// Each has the parameter "stream", a key of Streams.
inline constexpr const char* kFromMemory = "from-memory";
inline constexpr const char* kToMemory = "to-memory";

/// The stages that this thread creates next work on `streams`.
void add_memory_stages(core::Catalogue& catalogue, Streams& streams);

}  // namespace feedhorn::library
