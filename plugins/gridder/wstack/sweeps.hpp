// The plain passes of w-stacking, over the samples and over the image.
#pragma once

#include "engine.hpp"

namespace feedhorn::wstack {

Extent measure_extent(const Context& context, int data_bits, const Blocks& blocks);

/// Bounds any sum of weighted visibilities. Null `visibilities` mean V = 1.
double sum_of_magnitudes(const Context& context, int data_bits, const fh_sample_block& block,
                         const void* visibilities);

/// By distance from the centre of so many pixels.
std::vector<double> inverse_response(const Kernel& kernel, int pixels, int cells);

/// Divides out the kernels' responses and blanks what is off the sky.
class Correction {
 public:
  Correction(const Context& context, const Scheme& scheme, Share rows);

  /// Both hold the rows given above. `to` may be `from` if their precisions are equal.
  void apply(const void* from, int from_bits, void* to, int to_bits) const;

 private:
  Context context_;
  Screen screen_;
  Share rows_;
  double w_band_;
  Array<double> along_x_, along_y_;  ///< by distance from the centre
  Array<double> w_response_;
};

}  // namespace feedhorn::wstack
