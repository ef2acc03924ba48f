#include <cmath>
#include <numbers>

#include "feedhorn/stage.hpp"
#include "imaging/kernels/kernels.hpp"

namespace feedhorn::imaging {
namespace {

/// Uniform and Briggs weights see the data twice: to sum the density, and to apply it.
class Weight : public Stage {
 public:
  static Description describe() {
    return {.name = "weight",
            .summary = "Natural, uniform or Briggs weights, and a Gaussian taper",
            .device = FEEDHORN_DEVICE,
            .inputs = {kind::kVisibilities},
            .output = kind::kVisibilities,
            .parameters = {
                Parameter::choice("scheme", {"natural", "uniform", "briggs"},
                                  "How crowded uv cells are weighted down")
                    .by_default("briggs"),
                Parameter::real("robust", "Briggs: -2 is near uniform and 2 near natural")
                    .range(-5.0, 5.0)
                    .by_default(0.0),
                Parameter::angle("taper",
                                 "The FWHM of the Gaussian that the taper smooths the image with")
                    .at_least(0)
                    .by_default(0)}};
  }

  Weight(Host host, const Value& parameters)
      : context_(host),
        scheme_(parameters["scheme"].text()),
        robust_(parameters["robust"].real()),
        taper_(std::pow(std::numbers::pi * parameters["taper"].real(), 2) /
               (4 * std::numbers::ln2)),
        counting_(scheme_ != "natural") {}

  StagePlan configure(const std::vector<Value>& inputs) override {
    rules_.assign(inputs[0]["stokes"].items().size(), {.grid = {}, .taper = taper_});
    Value header = inputs[0];
    header.set("weighting", scheme_);
    if (scheme_ == "briggs") header.set("robust", robust_);
    return {.header = header, .replay = counting_, .repeatable = true};
  }

  void prepare(const Value& requests) override {
    if (!counting_) return;
    if (!requests.has("image_grid") || requests["conflicts"].has("image_grid")) {
      throw BadInput(scheme_ +
                     " weights depend on the image, so stages that make images of one size and "
                     "scale must follow");
    }
    grid_ = DensityGrid(requests["image_grid"]["size"].integer(),
                        requests["image_grid"]["scale"].real());
  }

  void process(int /*input*/, const Packet& packet, const Outlet& outlet) override {
    Visibilities data = Visibilities::of(packet);
    if (counting_) {
      while (densities_.size() < rules_.size())
        densities_.push_back(context_.device.zeroed_array<double>(grid_.cells()));
      timed(context_, "density",
            [&] { add_density(context_, data, grid_, densities_.at(data.stokes).data()); });
      return;
    }
    if (scheme_ != "natural" || taper_ > 0) {
      timed(context_, "reweight",
            [&] { data.weights = reweight(context_, data, rules_.at(data.stokes)); });
    }
    outlet.emit(Packet(packet).set("weights", data.weights));
  }

  Next finish(const Outlet& /*outlet*/) override {
    if (!std::exchange(counting_, false)) return Next::kDone;
    for (size_t i = 0; i < densities_.size(); ++i) {
      const bool uniform = scheme_ == "uniform";
      const double slope =
          uniform ? 1
                  : std::pow(5 * std::pow(10, -robust_), 2) / mean_density(context_, densities_[i]);
      rules_[i] = {grid_, densities_[i].data(), uniform ? 0.0 : 1.0, slope, taper_};
    }
    return Next::kReplay;
  }

 private:
  Context context_;
  std::string scheme_;
  double robust_;
  double taper_;
  bool counting_;
  DensityGrid grid_;
  std::vector<Array<double>> densities_;  ///< for each Stokes parameter, whose flags differ
  std::vector<Reweighting> rules_;
};

}  // namespace
}  // namespace feedhorn::imaging

FEEDHORN_PLUGIN(feedhorn::imaging::Weight, feedhorn::Stage)
