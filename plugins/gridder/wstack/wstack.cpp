#include <algorithm>
#include <memory>

#include "gridder/common.hpp"
#include "plan.hpp"

namespace feedhorn::wstack {
namespace {

class Wstack {
 public:
  static Description describe() {
    return {.name = "wstack",
            .role = "gridder",
            .summary = "W-stacking on occupied tiles, to a requested accuracy",
            .device = FEEDHORN_DEVICE,
            .parameters = {
                epsilon_parameter("The relative L2 error allowed against the direct sum"),
                Parameter::choice("mode", {"accurate", "classic"},
                                  "classic takes the nearest w-plane and a Kaiser-Bessel kernel, "
                                  "and does not keep to epsilon")
                    .by_default("accurate"),
                Parameter::integer("planes", "Classic mode: the number of w-planes")
                    .range(1, 100000)
                    .by_default(32),
                Parameter::integer("support", "Classic mode: the kernel's width in cells")
                    .range(kMinSupport, max_support(64))
                    .by_default(7),
                Parameter::real("oversampling", "Classic mode: the grid's side over the image's")
                    .range(1.2, 4.0)
                    .by_default(1.5)}};
  }

  Wstack(Host host, const Value& parameters)
      : context_(host),
        fft_(host.service<Fft>()),
        settings_{parameters["epsilon"].real(), parameters["mode"].text() == "classic",
                  static_cast<int>(parameters["planes"].integer()),
                  static_cast<int>(parameters["support"].integer()),
                  parameters["oversampling"].real()} {}

  double epsilon() const { return settings_.epsilon; }

  /// How many tiles are occupied is known only with the data. This allows for one full plane
  /// between the transforms, and for tiles as real arrays fill them.
  uint64_t estimate(const fh_image_grid& grid, int64_t rows, int64_t samples) const {
    check_grid(grid);
    const uint64_t value_bytes = settings_.epsilon < 1e-5 ? 16 : grid.bits / 4;
    const uint64_t plane = 2 * value_bytes * grid.width * grid.height;
    const uint64_t tiles = std::min(16 * plane, 8 * value_bytes * samples);
    return plane + tiles + index_bytes(rows, samples);
  }

  std::unique_ptr<GridderPlan> plan(const fh_image_grid& grid, const Blocks& blocks) const {
    check_grid(grid);
    return std::make_unique<Plan>(context_, fft_, settings_, grid, blocks);
  }

 private:
  Context context_;
  Fft fft_;
  Settings settings_;
};

}  // namespace
}  // namespace feedhorn::wstack

FEEDHORN_PLUGIN(feedhorn::wstack::Wstack, feedhorn::Gridder)
