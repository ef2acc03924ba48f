#include "staged_copier.hpp"

#include <algorithm>
#include <cstring>

#include "common/cuda_error.hpp"
#include "common/parallel.hpp"

namespace feedhorn {
namespace {

constexpr int64_t kSlotBytes = int64_t{2} << 20;
constexpr int kMostThreads = 16;

/// Small copies and pinned memory gain nothing from staging.
bool copy_directly(const void* host, uint64_t bytes) {
  if (bytes <= 2 * kSlotBytes) return true;
  cudaPointerAttributes attributes{};
  check_cuda(cudaPointerGetAttributes(&attributes, host), "classify a pointer");
  return attributes.type == cudaMemoryTypeHost;
}

}  // namespace

StagedCopier::StagedCopier(int device_index, int threads)
    : device_index_(device_index), slots_(std::min(threads, kMostThreads)) {}

StagedCopier::~StagedCopier() {
  for (const Slot& slot : slots_) {
    if (slot.copied != nullptr) cudaEventDestroy(slot.copied);
  }
  cudaFreeHost(slots_[0].data);
}

template <class Body>
void StagedCopier::in_pieces(uint64_t bytes, const Body& body) {
  const std::lock_guard lock(mutex_);
  if (slots_[0].data == nullptr) {
    void* pinned = nullptr;
    check_cuda(cudaMallocHost(&pinned, slots_.size() * kSlotBytes), "pin host memory");
    for (Slot& slot : slots_) {
      slot.data = static_cast<char*>(pinned) + (&slot - slots_.data()) * kSlotBytes;
      check_cuda(cudaEventCreateWithFlags(&slot.copied, cudaEventDisableTiming), "make an event");
    }
  }
  parallel_ranges(static_cast<int>(slots_.size()), static_cast<int64_t>(bytes), kSlotBytes,
                  [&](int64_t first, int64_t end, int thread) {
                    check_cuda(cudaSetDevice(device_index_), "select the GPU");
                    check_cuda(cudaEventSynchronize(slots_[thread].copied), "finish a copy");
                    body(slots_[thread], first, end - first);
                  });
}

void StagedCopier::to_device(void* to, const void* from, uint64_t bytes, cudaStream_t stream) {
  if (copy_directly(from, bytes)) {
    check_cuda(cudaMemcpyAsync(to, from, bytes, cudaMemcpyHostToDevice, stream), "upload");
    check_cuda(cudaStreamSynchronize(stream), "upload");
    return;
  }
  in_pieces(bytes, [&](const Slot& slot, int64_t offset, int64_t length) {
    std::memcpy(slot.data, static_cast<const char*>(from) + offset, length);
    check_cuda(cudaMemcpyAsync(static_cast<char*>(to) + offset, slot.data, length,
                               cudaMemcpyHostToDevice, stream),
               "upload");
    check_cuda(cudaEventRecord(slot.copied, stream), "record an event");
  });
}

void StagedCopier::to_host(void* to, const void* from, uint64_t bytes, cudaStream_t stream) {
  if (copy_directly(to, bytes)) {
    check_cuda(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDeviceToHost, stream), "download");
    check_cuda(cudaStreamSynchronize(stream), "download");
    return;
  }
  in_pieces(bytes, [&](const Slot& slot, int64_t offset, int64_t length) {
    check_cuda(cudaMemcpyAsync(slot.data, static_cast<const char*>(from) + offset, length,
                               cudaMemcpyDeviceToHost, stream),
               "download");
    check_cuda(cudaEventRecord(slot.copied, stream), "record an event");
    check_cuda(cudaEventSynchronize(slot.copied), "download");
    std::memcpy(static_cast<char*>(to) + offset, slot.data, length);
  });
}

}  // namespace feedhorn
