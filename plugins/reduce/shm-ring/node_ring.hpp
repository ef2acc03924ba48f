// Sums chunks over the ranks of one node, in a window of shared memory.
#pragma once

#include <atomic>
#include <cstdint>

#include "common/mpi_support.hpp"

namespace feedhorn {

/// A chunk is cut into one piece for each rank. The pieces travel round the ranks, each rank adding
/// its own data as a piece passes, so all ranks work all the time and each reads its data once.
/// Chunks are numbered for the life of the ring, and take turns in a few buffers.
class NodeRing {
 public:
  static constexpr int kBuffers = 3;

  NodeRing(MPI_Comm node, uint64_t chunk_bytes, int threads);
  NodeRing(const NodeRing&) = delete;
  NodeRing& operator=(const NodeRing&) = delete;
  ~NodeRing();

  bool is_leader() const { return rank_ == 0; }
  char* buffer(int64_t chunk) const { return buffers_ + chunk % kBuffers * chunk_bytes_; }

  /// Every rank adds every chunk, in order.
  void add(int64_t chunk, const void* data, uint64_t count, int bits);
  void wait_until_summed(int64_t chunk) const;
  /// The leader says that the buffer holds the final result.
  void publish(int64_t chunk);
  /// Copies the published result to `to`, unless that is null, and lets the buffer be used again.
  void take(int64_t chunk, void* to, uint64_t bytes);

 private:
  struct alignas(128) Progress {
    std::atomic<int64_t> steps = 0;
    std::atomic<int64_t> published = 0;
    std::atomic<int64_t> taken = 0;
  };

  void wait_for(const std::atomic<int64_t>& counter, int64_t value) const;

  MPI_Comm node_;
  MPI_Win window_ = MPI_WIN_NULL;
  int rank_ = 0;
  int ranks_ = 1;
  int threads_;
  uint64_t chunk_bytes_;
  Progress* progress_ = nullptr;
  char* buffers_ = nullptr;
};

}  // namespace feedhorn
