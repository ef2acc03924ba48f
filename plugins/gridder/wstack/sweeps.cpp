#include "gridder/wstack/sweeps.hpp"

#include <algorithm>
#include <cmath>

#include "common/loops.hpp"
#include "feedhorn/units.hpp"

namespace feedhorn::wstack {
namespace {

constexpr int kResponseTerms = 14;

FH_PORTABLE double evaluate_response(const double* polynomial, double fraction_of_band) {
  const double t = 2 * fraction_of_band * fraction_of_band - 1;
  double value = 0;
  for (int k = 0; k < kResponseTerms; ++k) value = value * t + polynomial[k];
  return value;
}

template <class Real>
Extent block_extent(const Context& context, const fh_sample_block& block) {
  const std::vector<double> frequencies =
      context.device.download(block.frequencies, block.channels);
  if (!std::ranges::all_of(frequencies, [](double f) { return f > 0 && std::isfinite(f); })) {
    throw BadInput("a channel's frequency is not a positive number");
  }
  const double lowest = std::ranges::min(frequencies) / units::kLightSpeed;
  const double highest = std::ranges::max(frequencies) / units::kLightSpeed;
  return reduce(context, block.rows, 1, Extent{}, [=] FH_PORTABLE(int64_t row, int64_t) {
    const Real* weights = static_cast<const Real*>(block.weights) + row * block.channels;
    int64_t channel = 0;
    while (channel < block.channels && !(weights[channel] > 0)) ++channel;
    if (channel == block.channels) return Extent{};
    const double u = std::abs(block.uvw[3 * row]);
    const double v = std::abs(block.uvw[3 * row + 1]);
    const double w = std::abs(block.uvw[3 * row + 2]);
    return Extent{w * lowest,  w * highest,    u * highest,
                  v * highest, block.channels, u + v + w < HUGE_VAL};
  });
}

struct Total {
  double value = 0;

  FH_PORTABLE void merge(const Total& other) { value += other.value; }
};

template <class Real>
double block_magnitude(const Context& context, const fh_sample_block& block, const Real* values) {
  return reduce(context, block.rows, block.channels, Total{},
                [=] FH_PORTABLE(int64_t row, int64_t channel) {
                  const int64_t at = row * block.channels + channel;
                  const double weight = static_cast<const Real*>(block.weights)[at];
                  if (!(weight > 0)) return Total{};
                  return Total{values == nullptr ? weight
                                                 : weight * (std::abs(values[2 * at]) +
                                                             std::abs(values[2 * at + 1]))};
                })
      .value;
}

struct Factors {
  Screen screen;
  double w_band;
  const double *along_x, *along_y, *w_response;

  FH_PORTABLE double at(int64_t x, int64_t y) const {
    const double r2 = static_cast<double>(x * x + y * y) * screen.pixel * screen.pixel;
    if (r2 >= 1) return 0;
    const double along_w =
        w_band > 0 ? evaluate_response(w_response, screen.z_at(x, y) * screen.w_step / w_band) : 1;
    return along_x[std::abs(x)] * along_y[std::abs(y)] / along_w;
  }
};

/// One factor serves the two pixels that mirror each other about the central column,
/// where the screen does.
template <class From, class To>
void correct(const Context& context, const Factors& factors, Share rows, const From* from, To* to) {
  const int64_t width = factors.screen.width;
  const int64_t first_dy = rows.first - factors.screen.height / 2;
  for_each(context, rows.count, width / 2 + 1, [=] FH_PORTABLE(int64_t row, int64_t dx) {
    double factor = factors.at(-dx, first_dy + row);
    const auto scale = [&](int64_t at) {
      to[at] = factor == 0 ? 0 : static_cast<To>(from[at] * factor);
    };
    scale(row * width + width / 2 - dx);
    if (dx == 0 || width / 2 + dx >= width) return;
    if (!factors.screen.is_symmetric()) factor = factors.at(dx, first_dy + row);
    scale(row * width + width / 2 + dx);
  });
}

}  // namespace

Extent measure_extent(const Context& context, int data_bits, const Blocks& blocks) {
  Extent extent;
  for (const fh_sample_block& block : blocks) {
    if (block.rows == 0 || block.channels == 0) continue;
    extent.merge(data_bits == 32 ? block_extent<float>(context, block)
                                 : block_extent<double>(context, block));
  }

  return extent;
}

double sum_of_magnitudes(const Context& context, int data_bits, const fh_sample_block& block,
                         const void* visibilities) {
  return data_bits == 32
             ? block_magnitude(context, block, static_cast<const float*>(visibilities))
             : block_magnitude(context, block, static_cast<const double*>(visibilities));
}

std::vector<double> inverse_response(const Kernel& kernel, int pixels, int cells) {
  const std::vector<double> polynomial = kernel.response_polynomial(kResponseTerms);
  std::vector<double> inverse;
  for (int i = 0; i <= pixels / 2; ++i) {
    inverse.push_back(1 / evaluate_response(polynomial.data(), i / (cells * kernel.band)));
  }
  return inverse;
}

Correction::Correction(const Context& context, const Scheme& scheme, Share rows)
    : context_(context),
      screen_(scheme.screen),
      rows_(rows),
      w_band_(scheme.w.tapers ? scheme.w.band : 0),
      along_x_(context.device.array_of(
          inverse_response(scheme.uv, screen_.width, scheme.mapping.cells_u()))),
      along_y_(context.device.array_of(
          inverse_response(scheme.uv, screen_.height, scheme.mapping.cells_v()))),
      w_response_(context.device.array_of(scheme.w.response_polynomial(kResponseTerms))) {}

void Correction::apply(const void* from, int from_bits, void* to, int to_bits) const {
  const Factors factors{screen_, w_band_, along_x_.data(), along_y_.data(), w_response_.data()};
  with_precision(from_bits, [&]<class From>(From) {
    with_precision(to_bits, [&]<class To>(To) {
      correct(context_, factors, rows_, static_cast<const From*>(from), static_cast<To*>(to));
    });
  });
}

}  // namespace feedhorn::wstack
