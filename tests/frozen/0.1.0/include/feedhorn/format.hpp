// File formats, as `feedhorn inspect` sees them.
#pragma once

#include "feedhorn/abi/format.h"
#include "feedhorn/plugin.hpp"

namespace feedhorn {

/// A format plugin has `Value inspect()`. Its constructor gets the parameter "path" and throws
/// Unavailable for a file of another format.
struct Format {
  static constexpr const char* kInterface = FH_FORMAT_INTERFACE;
  static constexpr uint32_t kRevision = 1;

  template <class T>
  static const void* table_for() {
    using Self = detail::Instance<T>;
    static const fh_format_v1 table{
        sizeof(fh_format_v1), [](void* self, const fh_value** summary) {
          return Self::run(self, [&](Self& it) { *summary = it.reply(it.object.inspect()); });
        }};
    return &table;
  }
};

}  // namespace feedhorn
