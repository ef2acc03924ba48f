// The corner-turned spectra that packets of series carry, for a closer look at events.
#pragma once

#include <algorithm>
#include <cmath>

#include "common/portable.hpp"
#include "feedhorn/tensor.hpp"

namespace feedhorn::pulsar::search {

/// Of a packet and the one before it, which may be the same. It only points into them.
class PacketChannels {
 public:
  PacketChannels(const Packet& previous, const Packet& current)
      : before_(previous), now_(current) {}

  /// NaN unless all those samples are there.
  FH_PORTABLE float sum(int64_t channel, int64_t first, int64_t count) const {
    const int64_t end = first + count;
    if (first < before_.first || end > now_.end) return NAN;
    const int64_t split = std::clamp(now_.first, first, end);
    return before_.sum(channel, first, split) + now_.sum(channel, split, end);
  }

 private:
  struct Rows {
    explicit Rows(const Packet& packet)
        : data(packet["channels"].raw()),
          bytes(packet["channels"].type().bits == 8),
          stride(packet["channels"].shape()[1]),
          origin(packet.meta["channels_origin"].integer()),
          first(packet.meta["first_sample"].integer()),
          end(packet.meta["data_end"].integer()) {}

    template <class Total, class T>
    FH_PORTABLE static float total_of(const T* values, int64_t from, int64_t to) {
      Total total = 0;
      for (int64_t i = from; i < to; ++i) total += values[i];
      return static_cast<float>(total);
    }

    FH_PORTABLE float sum(int64_t channel, int64_t from, int64_t to) const {
      const int64_t row = channel * stride - origin;
      return bytes ? total_of<uint32_t>(static_cast<const uint8_t*>(data), row + from, row + to)
                   : total_of<double>(static_cast<const float*>(data), row + from, row + to);
    }

    const void* data;
    bool bytes;
    int64_t stride, origin, first, end;
  };

  Rows before_, now_;
};

}  // namespace feedhorn::pulsar::search
