// What each device supplies to w-stacking. plan.cpp holds the algorithm.
//
// Every sample is given the sign (-1)^(u cell + v cell), which moves the image to the middle of
// the transformed grid: pixel x is element x - width / 2 + cells_u / 2.
#pragma once

#include <memory>
#include <vector>

#include "feedhorn/fft.hpp"
#include "feedhorn/interfaces/gridder.h"
#include "occupancy.hpp"
#include "scheme.hpp"

namespace feedhorn::wstack {

using Blocks = std::vector<fh_sample_block>;

struct Tiles {
  TileMap map;
  void* ring;  ///< complex cells
};

/// Between samples and tiles. It sorts the samples into bins when it is made.
class Spreader {
 public:
  virtual ~Spreader() = default;
  virtual const Bins& bins() const = 0;
  /// Whether interpolating all bins writes every sample.
  virtual bool covers_all() const = 0;
  /// Adds the batch's bins to the tiles, whose reals have `spread_bits`.
  virtual void spread(const Batch& batch, const void* const* visibilities, const Tiles& tiles) = 0;
  virtual void interpolate(const Batch& batch, const Tiles& tiles, void* const* visibilities) = 0;
};

/// Between tiles and an uncorrected image, in one direction.
class PlaneTransform {
 public:
  virtual ~PlaneTransform() = default;
  /// FH_FFT_FORWARD adds the batch's planes to the image; FH_FFT_BACKWARD fills their tiles.
  virtual void run(const Batch& batch, const Tiles& tiles, void* image) = 0;
};

/// What a transform needs to know of its plan.
struct Layout {
  const Scheme& scheme;
  const Occupancy& occupancy;
  const std::vector<Batch>& batches;
};

Costs device_costs();
/// The precision in which spreading sums into tiles.
int spread_bits(const Scheme& scheme);
/// The complex values that one band takes between the two transforms.
int64_t band_values(const Scheme& scheme);
/// Roughly the peak memory of making a Spreader; UINT64_MAX / 2 if there are too many samples.
uint64_t index_bytes(int64_t rows, int64_t samples);

std::unique_ptr<Spreader> make_spreader(const Context& context, const Scheme& scheme, int data_bits,
                                        const Blocks& blocks);
std::unique_ptr<PlaneTransform> make_plane_transform(const Context& context, const Fft& fft,
                                                     const Layout& layout, int32_t direction);

}  // namespace feedhorn::wstack
