// The ranks of a run. feedhorn/abi/comm.h explains the calls.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>

#include "feedhorn/abi/comm.h"
#include "feedhorn/plugin.hpp"

namespace feedhorn {

/// A rank's part of a range.
struct Share {
  int64_t first = 0, count = 0;

  int64_t end() const { return first + count; }
  bool holds(int64_t index) const { return index >= first && index < end(); }
  bool operator==(const Share&) const = default;

  /// Near-equal parts in rank order, cut at multiples of `unit`. Some may be empty.
  static Share of(int64_t total, int rank, int ranks, int64_t unit = 1) {
    const int64_t units = (total + unit - 1) / unit;
    const auto cut = [&](int at) {
      return std::min(total, (units * at + ranks - 1) / ranks * unit);
    };
    return {cut(rank), cut(rank + 1) - cut(rank)};
  }
};

class Comm : public ServiceClient<fh_comm_v1> {
 public:
  using ServiceClient::ServiceClient;

  fh_group_info info() const {
    fh_group_info info{};
    info.size = sizeof(info);
    call(&fh_comm_v1::info, group_, &info);
    return info;
  }

  Comm split(int32_t colour) const {
    Comm part = *this;
    call(&fh_comm_v1::split, group_, colour, &part.group_);
    return part;
  }

  void broadcast(void* data, uint64_t bytes, int32_t root) const {
    call(&fh_comm_v1::broadcast, group_, data, bytes, root);
  }
  void all_reduce(std::span<double> values, int32_t operation = FH_SUM) const {
    call(&fh_comm_v1::all_reduce, group_, values.data(), values.size(), operation);
  }
  void all_to_all_v(const void* send, const uint64_t* send_bytes, void* receive,
                    const uint64_t* receive_bytes) const {
    call(&fh_comm_v1::all_to_all_v, group_, send, send_bytes, receive, receive_bytes);
  }

  static constexpr const char* kRole = "comm";
  static constexpr const char* kInterface = FH_COMM_INTERFACE;
  static constexpr uint32_t kRevision = 1;

  /// A backend has the methods of fh_comm_v1, without `self`, and throws on failure.
  /// Its `abort` is static.
  template <class T>
  static const void* table_for() {
    using detail::forward_to;
    static const fh_comm_v1 table{sizeof(fh_comm_v1),
                                  forward_to<T, &T::info>,
                                  forward_to<T, &T::split>,
                                  forward_to<T, &T::broadcast>,
                                  forward_to<T, &T::all_reduce>,
                                  forward_to<T, &T::all_to_all_v>,
                                  &T::abort};
    return &table;
  }

 private:
  fh_group group_ = 0;
};

}  // namespace feedhorn
