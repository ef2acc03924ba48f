#include <fmt/format.h>

#include <algorithm>
#include <complex>
#include <memory>

#include "common/figures.hpp"
#include "common/ranks.hpp"
#include "feedhorn/gridder.hpp"
#include "feedhorn/predictor.hpp"
#include "feedhorn/stage.hpp"
#include "feedhorn/units.hpp"
#include "feedhorn/visibility_column.hpp"
#include "imaging/kernels/kernels.hpp"
#include "imaging/sky/prediction_cost.hpp"
#include "sky_model.hpp"

namespace feedhorn::imaging {
namespace {

constexpr int64_t kSamplesInPiece = 1 << 21;
constexpr size_t kMostHeldPieces = 8192;
constexpr int64_t kShownSamples = 3000;

VisibilityColumn open_for_column(Host host, const std::string& path) {
  try {
    return host.open_file<VisibilityColumn>(path);
  } catch (const Error& error) {
    if (error.status() != FH_UNAVAILABLE) throw;
    throw BadInput(path + ": this format cannot take a column; predict needs a Measurement Set");
  }
}

class Predict : public Stage {
 public:
  static Description describe() {
    return {.name = "predict",
            .summary = "Writes the visibilities of a sky model to a column of a Measurement Set",
            .device = FEEDHORN_DEVICE,
            .output = kind::kFigures,
            .parameters = {
                Parameter::path("path", "The Measurement Set"),
                Parameter::path("model",
                                "A FITS image in Jy/pixel, or a source list in WSClean's format"),
                Parameter::text("column", "It is added if it is missing").by_default("MODEL_DATA"),
                Parameter::integer("field", "From 0; by default the lowest that has rows")
                    .at_least(0)
                    .optional(),
                Parameter::integer("spw", "Spectral windows, from 0; by default all")
                    .at_least(0)
                    .list()
                    .optional(),
                Parameter::choice("prediction", {"auto", "direct", "degrid"}, "For a FITS image")
                    .by_default("auto")}};
  }

  Predict(Host host, Value parameters)
      : context_(host),
        ranks_(host),
        gridder_(host.service<Gridder>()),
        predictor_(host.service<Predictor>()),
        parameters_(std::move(parameters)),
        file_(open_for_column(host, parameters_["path"].text())) {}

  StagePlan configure(const std::vector<Value>& /*inputs*/) override {
    const Host host = context_.host;
    const Value summary = file_.select(Value::map({{"part", ranks_.rank},
                                                   {"parts", ranks_.count},
                                                   {"field", parameters_["field"]},
                                                   {"windows", parameters_["spw"]},
                                                   {"column", parameters_["column"]}}));
    if (summary["fields"].items().size() > 1 && !parameters_.has("field"))
      host.warn(fmt::format("predicting only field {}; choose another with field=",
                            summary["field"].integer()));
    model_ = std::make_unique<SkyModel>(host, parameters_["model"].text(),
                                        SkyPosition{summary["ra"].real(), summary["dec"].real()},
                                        gridder_.bits());
    if (parameters_["prediction"].text() == "degrid" && !model_->has_grid())
      throw BadInput(parameters_["model"].text() +
                     ": only a FITS image with the phase centre in its middle can be degridded");
    int64_t number = 0;
    for (const Value& window : summary["windows"].items()) cut_window(number++, window);
    const double all_samples = ranks_.reduced(static_cast<double>(samples_), FH_SUM);
    host.record("field", summary["field"]);
    host.record("samples", std::llround(all_samples));
    host.record("components", model_->count);
    const Value facts = Value::map({{"Telescope", summary["telescope"]},
                                    {"Column", parameters_["column"]},
                                    {"Components", std::to_string(model_->count)},
                                    {"Samples", fmt::format("{:.0f}", all_samples)}});
    return {.header = Value::map({{"title", summary["source"]}, {"facts", facts}}),
            .memory_bytes = model_->has_grid() ? gridder_.estimate(model_->grid, 0, 0) : 0};
  }

  Next finish(const Outlet& outlet) override {
    for (size_t next = 0; ranks_.reduced(next < pieces_.size() ? 1 : 0, FH_MAX) > 0;) {
      std::vector<Held> held;
      int64_t rows = 0;
      int64_t samples = 0;
      for (; next < pieces_.size() &&
             (held.empty() || (held.size() < kMostHeldPieces && fits(rows, samples)));
           ++next) {
        held.push_back(load(pieces_[next]));
        rows += pieces_[next].rows;
        samples += held.back().data.values.count();
      }
      predict(held, samples);
    }
    commit();
    if (ranks_.rank != 0) return Next::kDone;
    const Device& device = context_.device;
    outlet.emit(model_->figure(device, frequencies_.empty() ? 1 : frequencies_[0][0]));
    outlet.emit(points_figure(device,
                              Value::map({{"title", "Predicted amplitudes"},
                                          {"caption", "A selection of the samples."},
                                          {"x_label", "baseline (wavelengths)"},
                                          {"y_label", "Jy"}}),
                              shown_lengths_, shown_amplitudes_));
    return Next::kDone;
  }

 private:
  struct Held {
    fh_raw_rows piece;
    std::vector<double> uvw;
    Visibilities data;
  };

  void cut_window(int64_t number, const Value& window) {
    std::vector<double>& frequencies = frequencies_.emplace_back();
    for (const Value& frequency : window["frequencies"].items())
      frequencies.push_back(frequency.real());
    if (frequencies.empty() ||
        !std::ranges::all_of(frequencies, [](double f) { return f > 0 && std::isfinite(f); }))
      throw BadInput(fmt::format("{}, spw {}: a channel's frequency is not a positive number",
                                 parameters_["path"].text(), window["id"].integer()));
    const int64_t rows = window["rows"].integer();
    const int64_t step =
        divide_up(std::min<int64_t>(kSamplesInPiece,
                                    static_cast<int64_t>(context_.device.info().budget / 512)),
                  std::ssize(frequencies));
    for (int64_t first = 0; first < rows; first += step)
      pieces_.push_back({sizeof(fh_raw_rows), gridder_.bits(), number, first,
                         std::min(step, rows - first), nullptr, nullptr, nullptr});
    samples_ += rows * std::ssize(frequencies);
  }

  /// Every plan transforms all planes anew, so an image's pieces are degridded together.
  bool fits(int64_t rows, int64_t samples) const {
    const fh_device_info memory = context_.device.info();
    return model_->has_grid() &&
           2 * memory.used + gridder_.estimate(model_->grid, rows, samples) < memory.budget;
  }

  /// Broken coordinates count as zero.
  Held load(fh_raw_rows piece) {
    const Phase timer(context_.host, "reading");
    const Device& device = context_.device;
    const std::vector<double>& frequencies = frequencies_[piece.window];
    const Shape shape{piece.rows, std::ssize(frequencies)};
    Held held{piece, std::vector<double>(3 * piece.rows), {}};
    piece.uvw = held.uvw.data();
    file_.read_uvw(piece);
    for (int64_t row = 0; row < piece.rows; ++row) {
      double* uvw = &held.uvw[3 * row];
      if (!std::isfinite(uvw[0] + uvw[1] + uvw[2])) std::fill_n(uvw, 3, 0);
      largest_w_ = std::max(largest_w_, std::abs(uvw[2]) * frequencies[0] / units::kLightSpeed);
    }
    held.data = {device.tensor_of(held.uvw.data(), {piece.rows, 3}),
                 device.tensor_of(frequencies.data(), {shape[1]}),
                 device.zeros(DataType::complex(piece.bits), shape),
                 ones(context_, piece.bits, shape)};
    return held;
  }

  bool predicts_directly(int64_t samples) const {
    const std::string& wanted = parameters_["prediction"].text();
    const double all = ranks_.reduced(static_cast<double>(samples), FH_SUM);
    const double largest_w = ranks_.reduced(largest_w_, FH_MAX);
    if (!model_->has_grid() || wanted != "auto") return wanted != "degrid";
    return direct_is_cheaper(model_->count, model_->grid, all, largest_w);
  }

  void degrid(const std::vector<Held>& held) const {
    const fh_image_grid& grid = model_->grid;
    const Share rows = image_share(grid.height, ranks_.rank, ranks_.count);
    const auto first = model_->pixels.begin() + rows.first * grid.width;
    const Tensor image = upload_image(context_.device, {first, first + rows.count * grid.width},
                                      grid.width, grid.bits);
    std::vector<fh_sample_block> blocks;
    std::vector<void*> values;
    for (const Held& one : held) {
      blocks.push_back(one.data.block());
      values.push_back(one.data.values.raw());
    }
    gridder_.degrid(gridder_.plan(grid, blocks), image.raw(), values.data());
  }

  void predict(const std::vector<Held>& held, int64_t samples) {
    const bool directly = predicts_directly(samples);
    context_.host.record("prediction", directly ? "direct" : "degrid");
    if (!directly) timed(context_, "degridding", [&] { degrid(held); });
    if (directly && !sources_)
      sources_ = predictor_.load(SourceTable(model_->sources()).sky(gridder_.epsilon()));
    for (const Held& one : held) {
      const Visibilities& data = one.data;
      if (directly)
        timed(context_, "direct sums",
              [&] { predictor_.add(sources_, data.block(), data.bits(), 1, data.values.raw()); });
      with_precision(data.bits(), [&]<class Real>(Real) {
        store(one, context_.device.download(data.values.data<std::complex<Real>>(),
                                            data.values.count()));
      });
    }
  }

  template <class Real>
  void store(const Held& held, std::vector<std::complex<Real>> values) {
    const Phase timer(context_.host, "spooling");
    const std::vector<double>& frequencies = frequencies_[held.piece.window];
    if (!std::ranges::all_of(values, [](std::complex<Real> value) {
          return std::isfinite(value.real() + value.imag());
        }))
      throw BadInput(parameters_["model"].text() + ": its fluxes overflow at these frequencies");
    fh_raw_rows piece = held.piece;
    piece.values = values.data();
    file_.put(piece);
    for (size_t at = 0; at < values.size(); at += divide_up(samples_, kShownSamples) | 1) {
      const double* uvw = &held.uvw[3 * (at / frequencies.size())];
      shown_lengths_.push_back(std::hypot(uvw[0], uvw[1]) * frequencies[at % frequencies.size()] /
                               units::kLightSpeed);
      shown_amplitudes_.push_back(std::abs(values[at]));
    }
    done_ += std::ssize(values);
    context_.host.progress("predicting",
                           static_cast<double>(done_) / static_cast<double>(samples_));
  }

  /// The ranks take turns, and a signal to stop waits until the set is whole again.
  void commit() const {
    const Phase timer(context_.host, "writing");
    context_.host.hold_signals(true);
    for (int rank = 0; rank < ranks_.count; ++rank) {
      if (rank == ranks_.rank) file_.commit();
      ranks_.reduced(0, FH_MAX);
    }
    context_.host.hold_signals(false);
  }

  Context context_;
  Ranks ranks_;
  Gridder gridder_;
  Predictor predictor_;
  Value parameters_;
  VisibilityColumn file_;
  std::unique_ptr<SkyModel> model_;
  Predictor::Model sources_;
  std::vector<std::vector<double>> frequencies_;  ///< by window
  std::vector<fh_raw_rows> pieces_;
  int64_t samples_ = 0, done_ = 0;  ///< of this rank

  double largest_w_ = 0;
  std::vector<double> shown_lengths_, shown_amplitudes_;
};

}  // namespace
}  // namespace feedhorn::imaging

FEEDHORN_PLUGIN(feedhorn::imaging::Predict, feedhorn::Stage)
