// Sums over ranks through the recipe's backend. feedhorn/interfaces/reduce.h gives the rules.
#pragma once

#include <cstdint>
#include <memory>
#include <numeric>
#include <vector>

#include "feedhorn/interfaces/reduce.h"
#include "feedhorn/plugin.hpp"

namespace feedhorn {

/// What a backend makes for a reduction that is under way.
class PendingReduction {
 public:
  virtual ~PendingReduction() = default;
  virtual void wait() = 0;
};

class Reduce : public ServiceClient<fh_reduce_v1> {
 public:
  using ServiceClient::ServiceClient;
  /// To be given to `wait` exactly once.
  using Request = void*;

  Request start_to_root(void* data, int bits, uint64_t count, int root) const {
    return start({sizeof(fh_reduction), FH_REDUCE_TO_ROOT, bits, root, data, count, nullptr});
  }
  Request start_to_all(void* data, int bits, uint64_t count) const {
    return start({sizeof(fh_reduction), FH_REDUCE_TO_ALL, bits, 0, data, count, nullptr});
  }
  Request start_scatter(void* data, int bits, const std::vector<uint64_t>& parts) const {
    const uint64_t count = std::reduce(parts.begin(), parts.end());
    return start({sizeof(fh_reduction), FH_REDUCE_SCATTER, bits, 0, data, count, parts.data()});
  }
  void wait(Request request) const { call(&fh_reduce_v1::wait, request); }

  static constexpr const char* kRole = "reduce";
  static constexpr const char* kInterface = FH_REDUCE_INTERFACE;
  static constexpr uint32_t kRevision = 1;

  /// A backend has `std::unique_ptr<PendingReduction> start(const fh_reduction&)`.
  template <class T>
  static const void* table_for() {
    using Self = detail::Instance<T>;
    static const fh_reduce_v1 table{
        sizeof(fh_reduce_v1),
        [](void* self, const fh_reduction* reduction, void** request) {
          return Self::run(self, [&](Self& it) {
            const Phase timer(it.host, "start");
            std::unique_ptr<PendingReduction> pending = it.object.start(*reduction);
            *request = pending.release();
          });
        },
        [](void* self, void* request) {
          return Self::run(self, [&](Self& it) {
            const Phase timer(it.host, "wait");
            std::unique_ptr<PendingReduction>(static_cast<PendingReduction*>(request))->wait();
          });
        }};
    return &table;
  }

 private:
  Request start(const fh_reduction& reduction) const {
    Request request = nullptr;
    call(&fh_reduce_v1::start, &reduction, &request);
    return request;
  }
};

}  // namespace feedhorn
