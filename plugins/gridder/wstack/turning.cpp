#include "gridder/wstack/turning.hpp"

#include "common/loops.hpp"
#include "feedhorn/units.hpp"

namespace feedhorn::wstack {
namespace {

/// exp(2 pi i turns). In float it has no branch and no call, so that compilers vectorise it.
template <class Real>
FH_PORTABLE PlainComplex<Real> unit_turn(double turns) {
  constexpr double kWhole = 0x1.8p52;
  const auto half = static_cast<Real>(std::numbers::pi * (turns - ((turns + kWhole) - kWhole)));
  if constexpr (sizeof(Real) == 8) {
    return {std::cos(2 * half), std::sin(2 * half)};
  } else {
    const float x = half * half;
    const float c =
        1 + x * (-1.F / 2 + x * (1.F / 24 + x * (-1.F / 720 +
                                                 x * (1.F / 40320 + x * (-1.F / 3628800 +
                                                                         x * (1.F / 479001600))))));
    const float s =
        half *
        (1 + x * (-1.F / 6 + x * (1.F / 120 +
                                  x * (-1.F / 5040 + x * (1.F / 362880 + x * (-1.F / 39916800))))));
    return {(c - s) * (c + s), 2 * s * c};
  }
}

template <class Real, bool kBack>
struct Turn {
  Tangent tangent;
  fh_sample_block block;
  const PlainComplex<Real>* from;
  PlainComplex<Real>* to;

  FH_PORTABLE void operator()(int64_t row, int64_t channel) const {
    const double* uvw = block.uvw + 3 * row;
    const double path = (uvw[0] * tangent.l + uvw[1] * tangent.m + uvw[2] * tangent.z) *
                        ((kBack ? 1 : -1) / units::kLightSpeed);
    // Rows without weight may hold anything, and must stay zero when degridded.
    const auto turn =
        unit_turn<Real>((std::abs(path) < HUGE_VAL ? path : 0) * block.frequencies[channel]);
    const int64_t at = row * block.channels + channel;
    const Real real = kBack || from != nullptr ? from[at].real : 1;
    const Real imaginary = kBack || from != nullptr ? from[at].imaginary : 0;
    to[at].real = (kBack ? to[at].real : 0) + real * turn.real - imaginary * turn.imaginary;
    to[at].imaginary =
        (kBack ? to[at].imaginary : 0) + real * turn.imaginary + imaginary * turn.real;
  }
};

template <bool kBack>
void turn(const Context& context, const Tangent& tangent, int bits, const fh_sample_block& block,
          const void* from, void* to) {
  with_precision(bits, [&]<class Real>(Real) {
    for_each(context, block.rows, block.channels,
             Turn<Real, kBack>{tangent, block, static_cast<const PlainComplex<Real>*>(from),
                               static_cast<PlainComplex<Real>*>(to)});
  });
}

template <class Real>
void copy_window(const Context& context, int64_t width, int64_t height, const Real* from,
                 int64_t from_width, Real* to, int64_t to_width) {
  for_each(context, height, width, [=] FH_PORTABLE(int64_t y, int64_t x) {
    to[y * to_width + x] = from[y * from_width + x];
  });
}

}  // namespace

Array<double> tilted_uvw(const Context& context, const Tangent& tangent,
                         const fh_sample_block& block) {
  const Array<double> tilted = context.device.array<double>(3 * block.rows);
  double* to = tilted.data();
  for_each(context, block.rows, 1, [=] FH_PORTABLE(int64_t row, int64_t) {
    const double* uvw = block.uvw + 3 * row;
    to[3 * row] = uvw[0] - uvw[2] * tangent.tilt_l;
    to[3 * row + 1] = uvw[1] - uvw[2] * tangent.tilt_m;
    to[3 * row + 2] = uvw[2];
  });
  return tilted;
}

void turn_to(const Context& context, const Tangent& tangent, int bits, const fh_sample_block& block,
             const void* values, void* turned) {
  turn<false>(context, tangent, bits, block, values, turned);
}

void add_turned_back(const Context& context, const Tangent& tangent, int bits,
                     const fh_sample_block& block, const void* turned, void* values) {
  turn<true>(context, tangent, bits, block, turned, values);
}

void paste(const Context& context, const Sector& sector, const fh_image_grid& own,
           const void* pixels, const fh_image_grid& whole, void* image) {
  with_precision(whole.bits, [&]<class Real>(Real) {
    copy_window(context, std::min(own.width, whole.width - sector.x),
                std::min(own.height, whole.height - sector.y), static_cast<const Real*>(pixels),
                own.width, static_cast<Real*>(image) + sector.y * whole.width + sector.x,
                whole.width);
  });
}

void cut_out(const Context& context, const Sector& sector, const fh_image_grid& own, void* pixels,
             const fh_image_grid& whole, const void* image) {
  const int64_t width = std::min(own.width, whole.width - sector.x);
  const int64_t height = std::min(own.height, whole.height - sector.y);
  if (width * height < own.width * own.height)
    context.device.zero(pixels, own.width * own.height * whole.bits / 8);
  with_precision(whole.bits, [&]<class Real>(Real) {
    copy_window(context, width, height,
                static_cast<const Real*>(image) + sector.y * whole.width + sector.x, whole.width,
                static_cast<Real*>(pixels), own.width);
  });
}

}  // namespace feedhorn::wstack
