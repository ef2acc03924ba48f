#include <fmt/core.h>

#include <algorithm>
#include <optional>
#include <utility>

#include "beam.hpp"
#include "common/ranks.hpp"
#include "feedhorn/gridder.hpp"
#include "feedhorn/stage.hpp"
#include "geometry.hpp"
#include "imaging/kernels/kernels.hpp"
#include "verifier.hpp"

namespace feedhorn::imaging {
namespace {

constexpr int64_t kCoverageSide = 512;
constexpr size_t kMostHeldPackets = 8192;

/// Every plan transforms all planes anew, so packets are held while they fit and gridded together.
class MakeImage : public Stage {
 public:
  static Description describe() {
    return {.name = "make-image",
            .summary = "Makes the dirty image and the point spread function",
            .device = FEEDHORN_DEVICE,
            .inputs = {kind::kVisibilities},
            .output = kind::kImage,
            .parameters = {
                Parameter::integer("size",
                                   "Pixels on a side; by default the primary beam, in 256 to 4096 "
                                   "pixels or the whole sky")
                    .range(8, 524288)
                    .optional(),
                Parameter::angle("scale",
                                 "The side of a pixel; by default a quarter of the finest fringe")
                    .range("0.001uas", "20deg")
                    .optional(),
                Parameter::integer("niter", "Only 0: this stage does not CLEAN")
                    .range(0, 0)
                    .by_default(0),
                Parameter::integer("verify",
                                   "Sum this many random pixels directly and report the error")
                    .range(0, 1000000)
                    .by_default(0)}};
  }

  MakeImage(Host host, Value parameters)
      : context_(host),
        ranks_(host),
        gridder_(host.service<Gridder>()),
        parameters_(std::move(parameters)) {}

  StagePlan configure(const std::vector<Value>& inputs) override {
    Value header = inputs[0];
    const double scale =
        parameters_.has("scale") ? parameters_["scale"].real() : choose_scale(header);
    const int64_t size =
        parameters_.has("size") ? parameters_["size"].integer() : choose_size(header, scale);
    grid_ = {sizeof(fh_image_grid), gridder_.bits(), size, size, scale};
    rows_ = image_share(size, ranks_.rank, ranks_.count);
    input_ = header;
    longest_baseline_ = header["longest_baseline"].real();
    coverage_reach_ =
        1.02 * std::clamp(longest_baseline_, 1e-3 / scale, std::numbers::sqrt2 * uv_limit());
    for (const Value& stokes : header["stokes"].items())
      planes_.emplace_back().name = stokes.text();
    context_.host.record("size", size);
    context_.host.record("scale", angle_text(scale));

    // Two images for each Stokes parameter, one for a chunk, and what density weights keep.
    const uint64_t density = header.has("weighting") && header["weighting"].text() != "natural"
                                 ? sizeof(double) * DensityGrid::kBlockCells *
                                       DensityGrid(size, scale).blocks() / ranks_.count
                                 : 0;
    const uint64_t bytes = planes_.size() * (2 * image_bytes() + density) + image_bytes() +
                           gridder_.estimate(grid_, 0, 0);
    if (const uint64_t budget = context_.device.info().budget; bytes > budget) {
      throw BadInput(
          fmt::format("an image of size {} is too big for memory: it needs {:.3g} GB, and the "
                      "budget is {:.3g} GB",
                      size, 1e-9 * static_cast<double>(bytes), 1e-9 * static_cast<double>(budget)));
    }
    header.set("size", size)
        .set("scale", scale)
        .set("bits", grid_.bits)
        .set("device", FEEDHORN_DEVICE);
    header.set("coverage_reach", coverage_reach_);
    header.set("products", Value::map({{"dirty", "JY/BEAM"}, {"psf", "JY/BEAM"}}));
    Value requests = Value::map({{"image_grid", Value::map({{"size", size}, {"scale", scale}})}});
    if (grid_.bits == 64) requests.set("double_precision", true);
    return {.header = header, .requests = requests, .memory_bytes = bytes};
  }

  void process(int /*input*/, const Packet& packet, const Outlet& /*outlet*/) override {
    Visibilities data = Visibilities::of(packet);
    start(data.bits());
    if (data.bits() != grid_.bits) throw Error("the packets of one stream differ in precision");
    Plane& plane = planes_.at(data.stokes);
    timed(context_, "tally", [&] {
      const Tally counted = tally(context_, data, uv_limit());
      if (counted.beyond > 0) data.weights = weights_within(context_, data, uv_limit());
      plane.total.merge(counted);
      add_coverage(context_, data, coverage_reach_, plane.coverage);
    });
    if (plane.verifier) plane.verifier->add(data);
    plane.rows += data.block().rows;
    plane.samples += data.weights.count();
    plane.held.push_back(std::move(data));
    grid_if_full();
  }

  void keep_step(int /*input*/, const Outlet& /*outlet*/) override {
    start(0);
    grid_if_full();
  }

  Next finish(const Outlet& outlet) override {
    start(0);
    Value results = Value::list();
    for (Plane& plane : planes_) {
      sum_over_ranks(plane);
      check_samples(plane);
      grid_held(plane);
      add_and_scale(context_, plane.dirty, {}, 1 / plane.total.weight);
      add_and_scale(context_, plane.psf, {}, 1 / plane.total.weight);
      Packet packet;
      packet.set("dirty", plane.dirty).set("psf", plane.psf).set("coverage", plane.coverage);
      packet.meta = Value::map({{"stokes", &plane - planes_.data()},
                                {"first_row", rows_.first},
                                {"samples", plane.total.samples},
                                {"samples_beyond_grid", plane.total.beyond},
                                {"sum_of_weights", plane.total.weight},
                                {"chunks", plane.chunks},
                                {"beam", beam_of(plane.psf)}});
      if (plane.verifier) packet.meta.set("verify", verify(*plane.verifier, plane));
      results.push_back(Value(packet.meta).set("stokes", plane.name));
      outlet.emit(packet);
    }
    context_.host.record("images", results);
    planes_.clear();
    return Next::kDone;
  }

 private:
  /// One Stokes parameter.
  struct Plane {
    std::string name;
    Tensor dirty, psf, coverage;
    Tally total;
    std::optional<Verifier> verifier;
    int64_t chunks = 0;
    std::vector<Visibilities> held;
    int64_t rows = 0, samples = 0;  ///< held
  };

  double uv_limit() const { return 0.5 / grid_.pixel; }
  uint64_t image_bytes() const { return grid_.width * rows_.count * grid_.bits / 8; }
  Tensor new_image() const {
    return context_.device.tensor(DataType::real(grid_.bits), {rows_.count, grid_.width});
  }

  /// At the first call, `bits` is the precision of this rank's packet, or 0 without one.
  void start(int bits) {
    if (planes_[0].dirty) return;
    bits = static_cast<int>(ranks_.reduced(bits, FH_MAX));
    if (bits > 0 && std::exchange(grid_.bits, bits) > bits) {
      context_.host.warn(
          "the visibilities come in single precision, which cannot meet this epsilon");
    }
    for (Plane& plane : planes_) {
      plane.dirty = new_image();
      plane.psf = new_image();
      plane.coverage =
          context_.device.zeros(DataType::of<double>(), {kCoverageSide, kCoverageSide});
      if (const int64_t pixels = parameters_["verify"].integer(); pixels > 0)
        plane.verifier.emplace(context_, grid_, pixels);
    }
  }

  void grid_if_full() {
    const fh_device_info memory = context_.device.info();
    const bool full = std::ranges::any_of(planes_, [&](const Plane& plane) {
      return plane.held.size() >= kMostHeldPackets ||
             memory.used + image_bytes() + gridder_.estimate(grid_, plane.rows, plane.samples) >
                 memory.budget;
    });
    if (ranks_.reduced(full ? 1 : 0, FH_MAX) == 0) return;
    for (Plane& plane : planes_) grid_held(plane);
  }

  void sum_over_ranks(Plane& plane) const {
    if (ranks_.count == 1) return;
    std::vector<double> sums =
        context_.device.download(plane.coverage.data<double>(), plane.coverage.count());
    sums.insert(sums.end(), {static_cast<double>(plane.total.samples),
                             static_cast<double>(plane.total.beyond), plane.total.weight});
    ranks_.comm.all_reduce(sums);
    plane.total = {std::llround(sums.end()[-3]), std::llround(sums.end()[-2]), sums.back()};
    plane.coverage = context_.device.tensor_of(sums.data(), plane.coverage.shape());
  }

  void grid_held(Plane& plane) {
    if (ranks_.reduced(static_cast<double>(plane.held.size()), FH_MAX) == 0) return;
    const Phase timer(context_.host, "gridding");
    const std::vector<Visibilities> held = std::exchange(plane.held, {});
    plane.rows = plane.samples = 0;
    std::vector<fh_sample_block> blocks;
    std::vector<const void*> values;
    for (const Visibilities& data : held) {
      blocks.push_back(data.block());
      values.push_back(data.values.raw());
    }
    const Gridder::Plan plan = gridder_.plan(grid_, blocks);
    const Tensor part = plane.chunks++ == 0 ? Tensor() : new_image();
    const auto add_to = [&](const Tensor& image, const void* const* visibilities) {
      gridder_.grid(plan, visibilities, part ? part.raw() : image.raw());
      if (part) add_and_scale(context_, image, part, 1);
    };
    add_to(plane.dirty, values.data());
    add_to(plane.psf, nullptr);
  }

  void check_samples(const Plane& plane) const {
    const Tally& total = plane.total;
    const std::string advice =
        fmt::format("lie beyond the uv grid of this scale; a scale below {} keeps them",
                    angle_text(0.5 / longest_baseline_));
    if (total.samples == 0) {
      const bool tapered = input_.has("tapered") && input_["tapered"].boolean();
      throw BadInput(empty_selection(
          input_,
          total.beyond > 0
              ? fmt::format("all {} samples {}", total.beyond, advice)
              : fmt::format("it holds no unflagged cross-correlation for Stokes {}{}", plane.name,
                            tapered ? " that the taper leaves any weight" : "")));
    }
    if (total.beyond > 0) {
      context_.host.warn(fmt::format("{} of {} samples are left out because they {}", total.beyond,
                                     total.beyond + total.samples, advice));
    }
  }

  Value beam_of(const Tensor& psf) const {
    const int64_t centre = grid_.width / 2;
    const int64_t reach = std::min<int64_t>(128, grid_.height - 1 - centre);
    const int64_t side = 2 * reach + 1;
    std::vector<double> middle(side * side);
    for (int64_t y = 0; y < side; ++y) {
      const int64_t row = centre - reach + y;
      if (rows_.holds(row))
        read_pixels(context_, psf, (row - rows_.first) * grid_.width + centre - reach, side,
                    &middle[y * side]);
    }
    ranks_.comm.all_reduce(middle);
    if (!std::isfinite(middle[reach * side + reach])) {
      throw BadInput(
          "the sums overflow single precision; scale the weights down, or ask for an epsilon below "
          "1e-6");
    }
    std::optional<Beam> beam = fit_beam(middle, side, reach, reach);
    if (!beam) {
      context_.host.warn(
          "no ellipse fits the main lobe of the PSF; the beam is set from the longest baseline");
      const double width =
          std::clamp(1 / (longest_baseline_ * grid_.pixel), 1.0, static_cast<double>(grid_.width));
      beam = {width, width, 0};
    }
    return Value::map({{"major", beam->major * grid_.pixel},
                       {"minor", beam->minor * grid_.pixel},
                       {"angle", beam->angle}});
  }

  Value verify(const Verifier& verifier, const Plane& plane) const {
    Value errors =
        verifier.errors(plane.dirty, plane.psf, rows_.first * grid_.width, plane.total.weight);
    const double worst =
        std::max(errors["relative_l2_error"].real(), errors["psf_relative_l2_error"].real());
    if (!(worst <= gridder_.epsilon())) {
      context_.host.warn(fmt::format("the measured error, {:.2e}, is above epsilon, {:.2e}", worst,
                                     gridder_.epsilon()));
    }
    return errors;
  }

  Context context_;
  Ranks ranks_;
  Gridder gridder_;
  Value parameters_;
  Value input_;
  fh_image_grid grid_{};
  Share rows_;  ///< of the image, on this rank
  double longest_baseline_ = 0;
  double coverage_reach_ = 0;
  std::vector<Plane> planes_;
};

}  // namespace
}  // namespace feedhorn::imaging

FEEDHORN_PLUGIN(feedhorn::imaging::MakeImage, feedhorn::Stage)
