// Sums over ranks. feedhorn/interfaces/reduce.h gives the rules.
#include <memory>
#include <vector>

#include "feedhorn/comm.hpp"
#include "feedhorn/device.hpp"
#include "feedhorn/reduce.hpp"

using namespace feedhorn;

class Plugin {
 public:
  // With a negative priority it is used only when it is named.
  static Description describe() {
    return {.name = "template-name",
            .role = "reduce",
            .summary = "Sums through the comm service, in double precision",
            .device = "any",
            .priority = -1};
  }

  Plugin(Host host, const Value& /*parameters*/)
      : host_(host), device_(host.service<Device>()), comm_(host.service<Comm>()) {}

  // A sum to all ranks serves every kind of reduction. For calls to MPI itself, the communicator
  // is MPI_Comm_f2c(comm_.info().native).
  std::unique_ptr<PendingReduction> start(const fh_reduction& reduction) {
    reduction.bits == 32 ? sum<float>(reduction) : sum<double>(reduction);
    return std::make_unique<Finished>();
  }

 private:
  // A backend that overlaps its sums with other work would complete them here.
  struct Finished : PendingReduction {
    void wait() override {}
  };

  template <class Real>
  void sum(const fh_reduction& reduction) {
    std::vector<Real> values =
        device_.download(static_cast<Real*>(reduction.data), reduction.count);
    std::vector<double> sums(values.begin(), values.end());
    comm_.all_reduce(sums);
    values.assign(sums.begin(), sums.end());
    device_.copy(reduction.data, values.data(), values.size() * sizeof(Real), FH_COPY_TO_DEVICE);

    // `feedhorn compare` shows this.
    const uint64_t ranks = comm_.info().ranks;
    host_.record("bytes_sent",
                 bytes_sent_ += 2 * sums.size() * sizeof(double) * (ranks - 1) / ranks);
  }

  Host host_;
  Device device_;
  Comm comm_;
  uint64_t bytes_sent_ = 0;
};

FEEDHORN_PLUGIN(Plugin, Reduce)
