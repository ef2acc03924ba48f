// The passes over samples and pixels that the imaging stages make, on either device.
#pragma once

#include <cstdint>

#include "common/portable.hpp"
#include "feedhorn/kinds.hpp"

namespace feedhorn::imaging {

/// Half of the uv plane, in cells that match an image padded by a fifth, as in WSClean.
struct DensityGrid {
  DensityGrid() = default;
  DensityGrid(int64_t size, double pixel)
      : side(round_up(divide_up(6 * size, 5), 4)),
        cells_per_wavelength(pixel * static_cast<double>(side)) {}

  int64_t cells() const { return side * side / 2; }

  /// -1 beyond the grid.
  FH_PORTABLE int64_t cell(double u, double v) const {
    const int64_t half = side / 2;
    const double scale = v < 0 ? -cells_per_wavelength : cells_per_wavelength;
    const double x = u * scale + static_cast<double>(half);
    const double y = v * scale;
    if (!(x >= 0 && x < static_cast<double>(side) && y < static_cast<double>(half))) return -1;
    return static_cast<int64_t>(y) * side + static_cast<int64_t>(x);
  }

  int64_t side = 0;
  double cells_per_wavelength = 0;
};

void add_density(const Context& context, const Visibilities& data, DensityGrid grid,
                 double* density);

/// sum(C^2) / sum(C) over the cells: the density that the mean sample sees.
double mean_density(const Context& context, const Array<double>& density);

/// W' = W exp(-taper (u^2 + v^2)) / (constant + slope C), where C is the cell's density.
struct Reweighting {
  DensityGrid grid;
  const double* density = nullptr;  ///< null: only taper
  double constant = 1, slope = 0;
  double taper = 0;
};

Tensor reweight(const Context& context, const Visibilities& data, Reweighting rule);

struct Tally {
  int64_t samples = 0;
  int64_t beyond = 0;  ///< samples that the image's pixels are too coarse for
  double weight = 0;   ///< of those that are not beyond

  FH_PORTABLE void merge(const Tally& other) {
    samples += other.samples;
    beyond += other.beyond;
    weight += other.weight;
  }
};

/// Samples with |u| or |v| of `uv_limit` wavelengths or more are beyond the grid.
Tally tally(const Context& context, const Visibilities& data, double uv_limit);
Tensor weights_within(const Context& context, const Visibilities& data, double uv_limit);

/// Counts a few channels of each row into a square map of -reach to reach wavelengths.
void add_coverage(const Context& context, const Visibilities& data, double reach,
                  const Tensor& map);

/// image = factor * (image + addend); `addend` may be empty.
void add_and_scale(const Context& context, const Tensor& image, const Tensor& addend,
                   double factor);

}  // namespace feedhorn::imaging
