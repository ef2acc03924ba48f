// Files of visibilities. feedhorn/interfaces/visibility_file.h explains the calls.
#pragma once

#include "feedhorn/interfaces/visibility_file.h"
#include "feedhorn/plugin.hpp"

namespace feedhorn {

class VisibilityFile : public ServiceClient<fh_visibility_file_v1> {
 public:
  using ServiceClient::ServiceClient;

  Value select(const Value& selection) const {
    const fh_value* summary = nullptr;
    call(&fh_visibility_file_v1::select, ValueView(selection).get(), &summary);
    return Value::copy_of(summary);
  }

  void read(const fh_raw_rows& rows) const { call(&fh_visibility_file_v1::read, &rows); }

  static constexpr const char* kInterface = FH_VISIBILITY_FILE_INTERFACE;
  static constexpr uint32_t kRevision = 1;

  /// A format has `select` and `read` as above.
  template <class T>
  static const void* table_for() {
    using Self = detail::Instance<T>;
    static const fh_visibility_file_v1 table{
        sizeof(fh_visibility_file_v1),
        [](void* self, const fh_value* selection, const fh_value** summary) {
          return Self::run(self, [&](Self& it) {
            *summary = it.reply(it.object.select(Value::copy_of(selection)));
          });
        },
        [](void* self, const fh_raw_rows* rows) {
          return Self::run(self, [&](Self& it) { it.object.read(*rows); });
        }};
    return &table;
  }
};

}  // namespace feedhorn
