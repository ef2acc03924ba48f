#include <fmt/core.h>

#include <algorithm>
#include <optional>
#include <utility>

#include "beam.hpp"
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
                Parameter::integer(
                    "size", "Pixels on a side; by default the primary beam, from 256 to 4096")
                    .range(8, 524288)
                    .optional(),
                Parameter::angle("scale",
                                 "The side of a pixel; by default a quarter of the finest fringe")
                    .range("0.001uas", "20deg")
                    .optional(),
                Parameter::integer("verify",
                                   "Sum this many random pixels directly and report the error")
                    .range(0, 1000000)
                    .by_default(0)}};
  }

  MakeImage(Host host, Value parameters)
      : context_(host), gridder_(host.service<Gridder>()), parameters_(std::move(parameters)) {}

  StagePlan configure(const std::vector<Value>& inputs) override {
    Value header = inputs[0];
    const double scale =
        parameters_.has("scale") ? parameters_["scale"].real() : choose_scale(header);
    const int64_t size =
        parameters_.has("size") ? parameters_["size"].integer() : choose_size(header, scale);
    grid_ = {sizeof(fh_image_grid), gridder_.bits(), size, size, scale};
    longest_baseline_ = header["longest_baseline"].real();
    coverage_reach_ =
        1.02 * std::clamp(longest_baseline_, 1e-3 / scale, std::numbers::sqrt2 * uv_limit());
    for (const Value& stokes : header["stokes"].items())
      planes_.emplace_back().name = stokes.text();
    context_.host.record("size", size);
    context_.host.record("scale", angle_text(scale));

    // Two images for each Stokes parameter, one for a chunk, and what density weights keep.
    const uint64_t density = header.has("weighting") && header["weighting"].text() != "natural"
                                 ? sizeof(double) * DensityGrid(size, scale).cells()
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
    Plane& plane = planes_.at(data.stokes);
    if (!plane.dirty) start(plane, data.bits());
    if (data.bits() != grid_.bits) throw Error("the packets of one stream differ in precision");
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

    const fh_device_info memory = context_.device.info();
    const uint64_t needed =
        memory.used + image_bytes() + gridder_.estimate(grid_, plane.rows, plane.samples);
    if (needed > memory.budget || plane.held.size() >= kMostHeldPackets) {
      for (Plane& each : planes_) grid_held(each);
    }
  }

  Next finish(const Outlet& outlet) override {
    Value results = Value::list();
    for (Plane& plane : planes_) {
      check_samples(plane);
      grid_held(plane);
      add_and_scale(context_, plane.dirty, {}, 1 / plane.total.weight);
      add_and_scale(context_, plane.psf, {}, 1 / plane.total.weight);
      Packet packet;
      packet.set("dirty", plane.dirty).set("psf", plane.psf).set("coverage", plane.coverage);
      packet.meta = Value::map({{"stokes", &plane - planes_.data()},
                                {"samples", plane.total.samples},
                                {"samples_beyond_grid", plane.total.beyond},
                                {"sum_of_weights", plane.total.weight},
                                {"chunks", plane.chunks},
                                {"beam", beam_of(plane.psf)}});
      if (plane.verifier) packet.meta.set("verify", verify(*plane.verifier, plane));
      outlet.emit(packet);
      results.push_back(Value(packet.meta).set("stokes", plane.name));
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
  uint64_t image_bytes() const { return grid_.width * grid_.height * grid_.bits / 8; }
  Tensor new_image() const {
    return context_.device.tensor(DataType::real(grid_.bits), {grid_.height, grid_.width});
  }

  void start(Plane& plane, int bits) {
    if (bits < grid_.bits)
      context_.host.warn(
          "the visibilities come in single precision, which cannot meet this epsilon");
    if (std::ranges::none_of(planes_, [](const Plane& other) { return bool(other.dirty); }))
      grid_.bits = bits;
    plane.dirty = new_image();
    plane.psf = new_image();
    plane.coverage = context_.device.zeros(DataType::of<double>(), {kCoverageSide, kCoverageSide});
    if (const int64_t pixels = parameters_["verify"].integer(); pixels > 0)
      plane.verifier.emplace(context_, grid_, pixels);
  }

  void grid_held(Plane& plane) {
    if (plane.held.empty()) return;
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
      throw BadInput(
          total.beyond > 0
              ? fmt::format("the selection is empty: all {} samples {}", total.beyond, advice)
              : "the selection is empty: no sample of Stokes " + plane.name + " has weight");
    }
    if (total.beyond > 0) {
      context_.host.warn(fmt::format("{} of {} samples are left out because they {}", total.beyond,
                                     total.beyond + total.samples, advice));
    }
  }

  Value beam_of(const Tensor& psf) const {
    const int64_t centre = grid_.width / 2;
    const int64_t reach = std::min<int64_t>(128, grid_.height - 1 - centre);
    const std::vector<double> strip = with_precision(grid_.bits, [&]<class Real>(Real) {
      const auto rows = context_.device.download(psf.data<Real>() + (centre - reach) * grid_.width,
                                                 (2 * reach + 1) * grid_.width);
      return std::vector<double>(rows.begin(), rows.end());
    });
    std::optional<Beam> beam = fit_beam(strip, grid_.width, centre, reach);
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
    Value errors = verifier.errors(plane.dirty, plane.psf, plane.total.weight);
    const double worst =
        std::max(errors["relative_l2_error"].real(), errors["psf_relative_l2_error"].real());
    if (!(worst <= gridder_.epsilon())) {
      context_.host.warn(fmt::format("the measured error, {:.2e}, is above epsilon, {:.2e}", worst,
                                     gridder_.epsilon()));
    }
    return errors;
  }

  Context context_;
  Gridder gridder_;
  Value parameters_;
  fh_image_grid grid_{};
  double longest_baseline_ = 0;
  double coverage_reach_ = 0;
  std::vector<Plane> planes_;
};

}  // namespace
}  // namespace feedhorn::imaging

FEEDHORN_PLUGIN(feedhorn::imaging::MakeImage, feedhorn::Stage)
