// The CUDA objects behind the device's pools.
#pragma once

#include <fmt/core.h>

#include <map>
#include <memory>
#include <mutex>
#include <utility>

#include "common/cuda_error.hpp"
#include "device/buffer_pool.hpp"

namespace feedhorn {

using Stream = std::shared_ptr<CUstream_st>;
using Event = std::shared_ptr<CUevent_st>;

inline Stream make_stream() {
  cudaStream_t stream = nullptr;
  check_cuda(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "make a stream");
  return {stream, cudaStreamDestroy};
}

inline Event make_event() {
  cudaEvent_t event = nullptr;
  check_cuda(cudaEventCreateWithFlags(&event, cudaEventDisableTiming), "make an event");
  return {event, cudaEventDestroy};
}

/// A block may return to the pool while kernels that use it are still queued. Its next user is
/// safe on the same stream; any other stream must call wait_until_unused.
class GpuMemory : public MemorySource {
 public:
  explicit GpuMemory(Stream stream) : stream_(std::move(stream)) {}

  void* obtain(uint64_t bytes) override {
    Event last_use = make_event();
    void* data = nullptr;
    if (cudaMalloc(&data, bytes) != cudaSuccess) {
      throw Error(fmt::format("cannot get {} bytes of GPU memory: {}", bytes,
                              cudaGetErrorString(cudaGetLastError())));
    }
    const std::lock_guard lock(mutex_);
    last_uses_[data] = std::move(last_use);
    return data;
  }

  void give_back(void* data, uint64_t /*bytes*/) override {
    cudaFree(data);
    const std::lock_guard lock(mutex_);
    last_uses_.erase(data);
  }

  void on_idle(void* data) override { cudaEventRecord(last_use(data), stream_.get()); }

  void wait_until_unused(void* data, cudaStream_t waiter) {
    check_cuda(cudaStreamWaitEvent(waiter, last_use(data)), "wait for an event");
  }

 private:
  cudaEvent_t last_use(void* data) {
    const std::lock_guard lock(mutex_);
    return last_uses_[data].get();
  }

  Stream stream_;
  std::mutex mutex_;
  std::map<void*, Event> last_uses_;
};

class PinnedMemory : public MemorySource {
 public:
  void* obtain(uint64_t bytes) override {
    void* data = nullptr;
    check_cuda(cudaMallocHost(&data, bytes), "pin host memory");
    return data;
  }
  void give_back(void* data, uint64_t /*bytes*/) override { cudaFreeHost(data); }
};

}  // namespace feedhorn
