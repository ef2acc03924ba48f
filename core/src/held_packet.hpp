// A packet between two stages.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "feedhorn/abi/data.h"
#include "json.hpp"

namespace feedhorn::core {

class Instance;

/// Copies share the buffers.
class HeldPacket {
 public:
  explicit HeldPacket(const fh_packet& packet);

  /// Without tensors, for a rank that has fewer packets than another.
  HeldPacket() : HeldPacket(fh_packet{}) {}

  uint64_t bytes() const;
  bool is_on(int32_t device_type) const;

  /// Copies whatever is not yet on the accelerator or, without `to_accelerator`, on the host.
  /// Both arguments are instances of the role "device".
  HeldPacket moved(bool to_accelerator, const Instance& host, const Instance& accelerator) const;

  /// The ABI's form, valid while this object and the packet live.
  class View {
   public:
    explicit View(const HeldPacket& packet);
    const fh_packet* get() const { return &packet_; }

   private:
    std::vector<fh_tensor> tensors_;
    std::vector<const fh_tensor*> pointers_;
    fh_packet packet_{};
  };

 private:
  struct Tensor {
    std::string name;
    uint16_t type_code;
    uint16_t type_bits;
    std::vector<int64_t> shape;
    std::shared_ptr<fh_buffer> buffer;
    uint64_t byte_offset;

    uint64_t bytes() const;
  };

  std::vector<Tensor> tensors_;
  std::shared_ptr<const AbiValue> meta_;
};

}  // namespace feedhorn::core
