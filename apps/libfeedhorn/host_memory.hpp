// Tensors in plain host memory, for looking at arrays before they go to a device. Their buffers
// cannot be retained, so they are never emitted.
#pragma once

#include <cstddef>
#include <memory>
#include <vector>

#include "feedhorn/run.h"
#include "feedhorn/tensor.hpp"

namespace feedhorn::library {

inline Tensor host_view(const fh_array& array) {
  const auto buffer = std::make_shared<fh_buffer>();
  buffer->data = const_cast<void*>(array.data);
  return {buffer, DataType{array.type_code, array.type_bits},
          Shape(array.shape, array.shape + array.rank)};
}

inline Tensor host_copy(const Tensor& tensor) {
  struct Owner {
    fh_buffer buffer{};
    std::vector<std::byte> bytes;
  };
  const auto* first = static_cast<const std::byte*>(tensor.raw());
  const auto owner = std::make_shared<Owner>();
  owner->bytes.assign(first, first + tensor.bytes());
  owner->buffer.data = owner->bytes.data();
  return {Buffer(owner, &owner->buffer), tensor.type(), tensor.shape()};
}

}  // namespace feedhorn::library
