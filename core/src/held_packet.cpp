#include "held_packet.hpp"

#include <algorithm>

#include "failure.hpp"
#include "instance.hpp"

namespace feedhorn::core {
namespace {

std::shared_ptr<fh_buffer> adopt(fh_buffer* buffer) { return {buffer, buffer->release}; }

}  // namespace

uint64_t HeldPacket::Tensor::bytes() const {
  uint64_t count = type_bits / 8U;
  for (const int64_t length : shape) count *= static_cast<uint64_t>(length);
  return count;
}

HeldPacket::HeldPacket(const fh_packet& packet)
    : meta_(std::make_shared<AbiValue>(to_json(packet.meta))) {
  for (uint32_t i = 0; i < packet.count; ++i) {
    const fh_tensor& from = *packet.tensors[i];
    if (from.buffer == nullptr) {
      throw Failure(std::string("the tensor '") + from.name + "' has no buffer", FH_FAILED);
    }
    from.buffer->retain(from.buffer);
    const Tensor& tensor = tensors_.emplace_back(Tensor{
        from.name, from.type_code, from.type_bits, std::vector(from.shape, from.shape + from.rank),
        adopt(from.buffer), from.byte_offset});
    if (tensor.byte_offset + tensor.bytes() > tensor.buffer->bytes) {
      throw Failure("the tensor '" + tensor.name + "' is larger than its buffer", FH_FAILED);
    }
  }
}

uint64_t HeldPacket::bytes() const {
  uint64_t total = 0;
  for (const Tensor& tensor : tensors_) total += tensor.bytes();
  return total;
}

bool HeldPacket::is_on(int32_t device_type) const {
  return std::ranges::all_of(
      tensors_, [&](const Tensor& tensor) { return tensor.buffer->device_type == device_type; });
}

HeldPacket HeldPacket::moved(bool to_accelerator, const Instance& host,
                             const Instance& accelerator) const {
  HeldPacket result = *this;
  for (Tensor& tensor : result.tensors_) {
    if ((tensor.buffer->device_type != FH_DEVICE_CPU) == to_accelerator) continue;
    const std::shared_ptr<fh_buffer> source = tensor.buffer;
    const void* from = static_cast<const std::byte*>(source->data) + tensor.byte_offset;
    fh_buffer* copy = nullptr;
    Instance::check(
        to_accelerator
            ? accelerator.device_table().upload(accelerator.self(), from, tensor.bytes(), &copy)
            : host.device_table().allocate(host.self(), tensor.bytes(), FH_MEMORY_DEVICE, &copy));
    tensor.buffer = adopt(copy);
    tensor.byte_offset = 0;
    if (!to_accelerator) {
      Instance::check(accelerator.device_table().copy(accelerator.self(), copy->data, from,
                                                      tensor.bytes(), FH_COPY_TO_HOST));
    }
  }
  return result;
}

HeldPacket::View::View(const HeldPacket& packet) {
  tensors_.reserve(packet.tensors_.size());
  for (const Tensor& tensor : packet.tensors_) {
    pointers_.push_back(&tensors_.emplace_back(
        fh_tensor{sizeof(fh_tensor), tensor.type_code, tensor.type_bits, tensor.name.c_str(),
                  tensor.buffer.get(), tensor.byte_offset,
                  static_cast<int32_t>(tensor.shape.size()), tensor.shape.data()}));
  }
  packet_ = {sizeof(fh_packet), static_cast<uint32_t>(pointers_.size()), pointers_.data(),
             packet.meta_->get(), nullptr};
}

}  // namespace feedhorn::core
