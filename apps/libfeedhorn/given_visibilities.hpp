// Does for a calling program's visibilities what the readers do for a file's.
#pragma once

#include "feedhorn/host.hpp"
#include "feedhorn/tensor.hpp"

namespace feedhorn::library {

void check_visibility_header(const Value& header);

/// Checks a packet in host memory, and flags its samples that are not finite, are absurdly large or
/// have no positive weight. The arrays that came in are left as they are.
Packet with_bad_samples_flagged(Host host, const Packet& packet, const Value& header);

}  // namespace feedhorn::library
