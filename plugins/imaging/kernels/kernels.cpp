#include "imaging/kernels/kernels.hpp"

#include <atomic>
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

/// The first thread to reach an empty slot numbers it.
FH_PORTABLE void claim(int32_t* slot, int32_t* count) {
#ifdef __CUDA_ARCH__
  if (*slot == 0 && atomicCAS(slot, 0, -1) == 0) *slot = atomicAdd(count, 1) + 1;
#else
  const std::atomic_ref place(*slot);
  int32_t empty = 0;
  if (place.load(std::memory_order_relaxed) == 0 && place.compare_exchange_strong(empty, -1))
    place = ++std::atomic_ref(*count);
#endif
}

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

int64_t claim_blocks(const Context& context, const Visibilities& data, DensityGrid grid,
                     int32_t* slots) {
  const Samples samples(data);
  int32_t* count = slots + grid.blocks();
  for_each(context, samples.block.rows, samples.block.channels,
           [=] FH_PORTABLE(int64_t row, int64_t channel) {
             const Sample sample = samples.at(row, channel);
             const int64_t cell = sample.weight > 0 ? grid.cell(sample.u, sample.v) : -1;
             if (cell >= 0) claim(slots + cell / DensityGrid::kBlockCells, count);
           });
  return context.device.download(count, 1)[0];
}

void add_density(const Context& context, const Visibilities& data, DensityMap map) {
  const Samples samples(data);
  add_to_bins(
      context, samples.block.rows, samples.block.channels,
      [=] FH_PORTABLE(int64_t row, int64_t channel) {
        const Sample sample = samples.at(row, channel);
        return sample.weight > 0 ? Binned{map.find(sample.u, sample.v), sample.weight} : Binned{};
      },
      map.cells);
}

Moments moments_of(const Context& context, const Array<double>& values) {
  const double* data = values.data();
  return reduce(context, values.size(), 1, Moments{}, [=] FH_PORTABLE(int64_t at, int64_t) {
    return Moments{data[at], data[at] * data[at]};
  });
}

Tensor reweight(const Context& context, const Visibilities& data, Reweighting rule) {
  const Samples samples(data);
  Tensor result = context.device.tensor(data.weights.type(), data.weights.shape());
  void* weights = result.raw();
  for_each(context, samples.block.rows, samples.block.channels,
           [=] FH_PORTABLE(int64_t row, int64_t channel) {
             const Sample sample = samples.at(row, channel);
             double weight = sample.weight > 0 ? sample.weight : 0;
             if (weight > 0 && rule.density.cells != nullptr) {
               // A sample beyond the grid keeps its weight, so that the imager still counts it.
               const int64_t cell = rule.density.find(sample.u, sample.v);
               if (cell >= 0) weight /= rule.constant + rule.slope * rule.density.cells[cell];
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
        // Rows take turns, so that all channels show, by a rule that no cut into packets changes.
        const double millimetres = 1e3 * std::abs(samples.block.uvw[3 * row]);
        const int64_t turn = millimetres < 1e15 ? static_cast<int64_t>(millimetres) : 0;
        const Sample sample = samples.at(row, (turn + pick * channels / picks) % channels);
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
