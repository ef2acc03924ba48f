// The device that a plugin's data live on.
#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "feedhorn/abi/device.h"
#include "feedhorn/plugin.hpp"
#include "feedhorn/tensor.hpp"

namespace feedhorn {

/// Typed scratch memory on a device. Copies share it.
template <class T>
class Array {
 public:
  Array() = default;
  Array(Buffer buffer, int64_t count) : buffer_(std::move(buffer)), count_(count) {}

  T* data() const { return buffer_ ? static_cast<T*>(buffer_->data) : nullptr; }
  int64_t size() const { return count_; }
  uint64_t bytes() const { return static_cast<uint64_t>(count_) * sizeof(T); }
  /// For host memory only.
  T& operator[](int64_t index) const { return static_cast<T*>(buffer_->data)[index]; }

 private:
  Buffer buffer_;
  int64_t count_ = 0;
};

class Device : public ServiceClient<fh_device_v1> {
 public:
  using ServiceClient::ServiceClient;

  fh_device_info info() const {
    fh_device_info info{};
    info.size = sizeof(info);
    call(&fh_device_v1::info, &info);
    return info;
  }

  Buffer allocate(uint64_t bytes, int32_t memory = FH_MEMORY_DEVICE) const {
    fh_buffer* buffer = nullptr;
    call(&fh_device_v1::allocate, bytes, memory, &buffer);
    return adopt(buffer);
  }

  Buffer upload(const void* from, uint64_t bytes) const {
    fh_buffer* buffer = nullptr;
    call(&fh_device_v1::upload, from, bytes, &buffer);
    return adopt(buffer);
  }

  void copy(void* to, const void* from, uint64_t bytes, int32_t direction) const {
    call(&fh_device_v1::copy, to, from, bytes, direction);
  }
  void zero(void* data, uint64_t bytes) const { call(&fh_device_v1::zero, data, bytes); }
  void synchronize() const { call(&fh_device_v1::synchronize); }

  /// Uninitialised.
  Tensor tensor(DataType type, const Shape& shape) const {
    return {allocate(byte_count(type, shape)), type, shape};
  }
  Tensor zeros(DataType type, const Shape& shape) const {
    Tensor result = tensor(type, shape);
    zero(result.raw(), result.bytes());
    return result;
  }
  template <class T>
  Tensor tensor_of(const T* values, const Shape& shape) const {
    return {upload(values, byte_count(DataType::of<T>(), shape)), DataType::of<T>(), shape};
  }

  /// Uninitialised.
  template <class T>
  Array<T> array(int64_t count) const {
    return {allocate(static_cast<uint64_t>(count) * sizeof(T)), count};
  }
  template <class T>
  Array<T> zeroed_array(int64_t count) const {
    Array<T> result = array<T>(count);
    zero(result.data(), result.bytes());
    return result;
  }
  template <class T>
  Array<T> array_of(const std::vector<T>& values) const {
    return {upload(static_cast<const void*>(values.data()), values.size() * sizeof(T)),
            static_cast<int64_t>(values.size())};
  }

  template <class T>
  std::vector<T> download(const T* from, int64_t count) const {
    std::vector<T> values(static_cast<size_t>(count));
    copy(values.data(), from, values.size() * sizeof(T), FH_COPY_TO_HOST);
    return values;
  }

  static constexpr const char* kRole = "device";
  static constexpr const char* kInterface = FH_DEVICE_INTERFACE;
  static constexpr uint32_t kRevision = 1;

  /// A backend has the methods of fh_device_v1, without `self`, and throws on failure.
  template <class T>
  static const void* table_for() {
    using detail::forward_to;
    static const fh_device_v1 table{sizeof(fh_device_v1),        forward_to<T, &T::info>,
                                    forward_to<T, &T::allocate>, forward_to<T, &T::upload>,
                                    forward_to<T, &T::copy>,     forward_to<T, &T::zero>,
                                    forward_to<T, &T::wait>,     forward_to<T, &T::synchronize>};
    return &table;
  }
};

}  // namespace feedhorn
