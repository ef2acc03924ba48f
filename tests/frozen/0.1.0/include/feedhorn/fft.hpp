// Fourier transforms through the recipe's backend. feedhorn/interfaces/fft.h gives the rules.
#pragma once

#include <cstdint>
#include <memory>

#include "feedhorn/interfaces/fft.h"
#include "feedhorn/plugin.hpp"

namespace feedhorn {

class Fft : public ServiceClient<fh_fft_v1> {
 public:
  using ServiceClient::ServiceClient;
  using Plan = std::shared_ptr<void>;

  /// Packed, out-of-place, one-dimensional transforms; change the result for anything else.
  static fh_fft_spec lines(int32_t kind, int32_t bits, int64_t length, int64_t batch) {
    return {sizeof(fh_fft_spec), kind, bits, 1, {length, 0, 0}, batch, 1, 0, 1, 0, 0, 0, 1};
  }

  Plan plan(const fh_fft_spec& spec) const {
    void* plan = nullptr;
    call(&fh_fft_v1::plan, &spec, &plan);
    return own(plan, table().release);
  }

  void execute(const Plan& plan, void* input, void* output) const {
    call(&fh_fft_v1::execute, plan.get(), input, output);
  }

  static constexpr const char* kRole = "fft";
  static constexpr const char* kInterface = FH_FFT_INTERFACE;
  static constexpr uint32_t kRevision = 1;

  /// A backend has `std::unique_ptr<Plan> plan(const fh_fft_spec&)`, and its type `Plan` has
  /// `execute(input, output)`.
  template <class T>
  static const void* table_for() {
    using Self = detail::Instance<T>;
    using Made = typename T::Plan;
    static const fh_fft_v1 table{
        sizeof(fh_fft_v1),
        [](void* self, const fh_fft_spec* spec, void** plan) {
          return Self::run(self, [&](Self& it) { *plan = it.object.plan(*spec).release(); });
        },
        [](void* self, void* plan, void* input, void* output) {
          return Self::run(self, [&](Self&) { static_cast<Made*>(plan)->execute(input, output); });
        },
        [](void*, void* plan) { delete static_cast<Made*>(plan); }};
    return &table;
  }
};

/// What a distributed backend makes for one shape.
class SlabTransform {
 public:
  virtual ~SlabTransform() = default;
  virtual fh_slab slab() const = 0;
  virtual void execute(int32_t kind) = 0;
};

class DistributedFft : public ServiceClient<fh_distributed_fft_v1> {
 public:
  using ServiceClient::ServiceClient;

  struct Plan {
    fh_slab slab{sizeof(fh_slab), 0, 0, nullptr};
    std::shared_ptr<void> handle;
  };

  Plan plan(int32_t bits, int64_t rows, int64_t columns) const {
    const fh_slab_spec spec{sizeof(fh_slab_spec), bits, rows, columns};
    Plan made;
    void* handle = nullptr;
    call(&fh_distributed_fft_v1::plan, &spec, &made.slab, &handle);
    made.handle = own(handle, table().release);
    return made;
  }

  void execute(const Plan& plan, int32_t kind) const {
    call(&fh_distributed_fft_v1::execute, plan.handle.get(), kind);
  }

  static constexpr const char* kRole = "fft";
  static constexpr const char* kInterface = FH_DISTRIBUTED_FFT_INTERFACE;
  static constexpr uint32_t kRevision = 1;

  /// A backend has `std::unique_ptr<SlabTransform> plan_slabs(const fh_slab_spec&)`.
  template <class T>
  static const void* table_for() {
    using Self = detail::Instance<T>;
    static const fh_distributed_fft_v1 table{
        sizeof(fh_distributed_fft_v1),
        [](void* self, const fh_slab_spec* spec, fh_slab* slab, void** plan) {
          return Self::run(self, [&](Self& it) {
            if (spec->rows < 1 || spec->columns < 1 || (spec->bits != 32 && spec->bits != 64)) {
              throw Error("the FFT was asked for with an impossible shape or precision");
            }
            std::unique_ptr<SlabTransform> made = it.object.plan_slabs(*spec);
            *slab = made->slab();
            *plan = made.release();
          });
        },
        [](void* self, void* plan, int32_t kind) {
          return Self::run(self, [&](Self&) { static_cast<SlabTransform*>(plan)->execute(kind); });
        },
        [](void*, void* plan) { delete static_cast<SlabTransform*>(plan); }};
    return &table;
  }
};

}  // namespace feedhorn
