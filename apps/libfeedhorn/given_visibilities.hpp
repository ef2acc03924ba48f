// Does for a calling program's visibilities what the readers do for a file's.
#pragma once

#include <functional>
#include <string>

#include "feedhorn/tensor.hpp"

namespace feedhorn::library {

void check_visibility_header(const Value& header);

/// Checks a packet in host memory, and flags its samples that are not finite or have no positive
/// weight. The arrays that came in are left as they are.
Packet with_bad_samples_flagged(const Packet& packet, const Value& header,
                                const std::function<void(const std::string&)>& warn = {});

}  // namespace feedhorn::library
