#include "imaging/kernels/kernels.hpp"

#include <cmath>

#include "common/loops.hpp"
#include "feedhorn/units.hpp"

namespace feedhorn::imaging {
namespace {

struct Sample {
  double u, v;  ///< wavelengths
  double weight;

  FH_PORTABLE bool is_within(double limit) const {
    return std::abs(u) < limit && std::abs(v) < limit;
  }
};

/// The weights of a block, in whichever precision they have.
struct Samples {
  explicit Samples(const Visibilities& data) : block(data.block()), single(data.bits() == 32) {}

  FH_PORTABLE Sample at(int64_t row, int64_t channel) const {
    const int64_t index = row * block.channels + channel;
    const double scale = block.frequencies[channel] * (1 / units::kLightSpeed);
    return {block.uvw[3 * row] * scale, block.uvw[3 * row + 1] * scale,
            single ? static_cast<const float*>(block.weights)[index]
                   : static_cast<const double*>(block.weights)[index]};
  }

  FH_PORTABLE void put(void* weights, int64_t row, int64_t channel, double weight) const {
    const int64_t index = row * block.channels + channel;
    if (single) {
      static_cast<float*>(weights)[index] = static_cast<float>(weight);
    } else {
      static_cast<double*>(weights)[index] = weight;
    }
  }

  fh_sample_block block;
  bool single;
};

struct Moments {
  double sum = 0, squares = 0;
  FH_PORTABLE void merge(const Moments& other) {
    sum += other.sum;
    squares += other.squares;
  }
};

template <class Real>
void add_and_scale_as(const Context& context, const Tensor& image, const Tensor& addend,
                      double factor) {
  Real* pixels = image.data<Real>();
  const Real* extra = addend ? addend.data<Real>() : nullptr;
  const int64_t width = image.shape()[1];
  for_each(context, image.shape()[0], width, [=] FH_PORTABLE(int64_t y, int64_t x) {
    const int64_t at = y * width + x;
    pixels[at] =
        static_cast<Real>(factor * (extra == nullptr ? pixels[at] : pixels[at] + extra[at]));
  });
}

}  // namespace

void add_density(const Context& context, const Visibilities& data, DensityGrid grid,
                 double* density) {
  const Samples samples(data);
  add_to_bins(
      context, samples.block.rows, samples.block.channels,
      [=] FH_PORTABLE(int64_t row, int64_t channel) {
        const Sample sample = samples.at(row, channel);
        return sample.weight > 0 ? Binned{grid.cell(sample.u, sample.v), sample.weight} : Binned{};
      },
      density);
}

double mean_density(const Context& context, const Array<double>& density) {
  const double* cells = density.data();
  const Moments moments =
      reduce(context, density.size(), 1, Moments{}, [=] FH_PORTABLE(int64_t cell, int64_t) {
        return Moments{cells[cell], cells[cell] * cells[cell]};
      });
  return moments.sum > 0 ? moments.squares / moments.sum : 1;
}

Tensor reweight(const Context& context, const Visibilities& data, Reweighting rule) {
  const Samples samples(data);
  Tensor result = context.device.tensor(data.weights.type(), data.weights.shape());
  void* weights = result.raw();
  for_each(context, samples.block.rows, samples.block.channels,
           [=] FH_PORTABLE(int64_t row, int64_t channel) {
             const Sample sample = samples.at(row, channel);
             double weight = sample.weight > 0 ? sample.weight : 0;
             if (weight > 0 && rule.density != nullptr) {
               // A sample beyond the grid keeps its weight, so that the imager still counts it.
               const int64_t cell = rule.grid.cell(sample.u, sample.v);
               if (cell >= 0) weight /= rule.constant + rule.slope * rule.density[cell];
             }
             if (weight > 0 && rule.taper > 0)
               weight *= std::exp(-rule.taper * (sample.u * sample.u + sample.v * sample.v));
             samples.put(weights, row, channel, weight);
           });
  return result;
}

Tally tally(const Context& context, const Visibilities& data, double uv_limit) {
  const Samples samples(data);
  return reduce(context, samples.block.rows, samples.block.channels, Tally{},
                [=] FH_PORTABLE(int64_t row, int64_t channel) {
                  const Sample sample = samples.at(row, channel);
                  if (!(sample.weight > 0)) return Tally{};
                  return sample.is_within(uv_limit) ? Tally{1, 0, sample.weight} : Tally{0, 1, 0};
                });
}

Tensor weights_within(const Context& context, const Visibilities& data, double uv_limit) {
  const Samples samples(data);
  Tensor result = context.device.tensor(data.weights.type(), data.weights.shape());
  void* weights = result.raw();
  for_each(context, samples.block.rows, samples.block.channels,
           [=] FH_PORTABLE(int64_t row, int64_t channel) {
             const Sample sample = samples.at(row, channel);
             samples.put(weights, row, channel, sample.is_within(uv_limit) ? sample.weight : 0);
           });
  return result;
}

void add_coverage(const Context& context, const Visibilities& data, double reach,
                  const Tensor& map) {
  const Samples samples(data);
  const int64_t side = map.shape()[0];
  const int64_t channels = samples.block.channels;
  const int64_t picks = divide_up(channels, 16);
  const double half = static_cast<double>(side) / 2;
  add_to_bins(
      context, samples.block.rows, picks,
      [=] FH_PORTABLE(int64_t row, int64_t pick) {
        // Rows take turns, so that all channels show.
        const Sample sample = samples.at(row, (row + pick * channels / picks) % channels);
        if (!(sample.weight > 0) || !sample.is_within(0.999 * reach)) return Binned{};
        return Binned{static_cast<int64_t>(half + half * sample.v / reach) * side +
                          static_cast<int64_t>(half + half * sample.u / reach),
                      static_cast<double>(channels) / static_cast<double>(picks)};
      },
      map.data<double>());
}

void add_and_scale(const Context& context, const Tensor& image, const Tensor& addend,
                   double factor) {
  with_precision(image.type().bits,
                 [&]<class Real>(Real) { add_and_scale_as<Real>(context, image, addend, factor); });
}

}  // namespace feedhorn::imaging
