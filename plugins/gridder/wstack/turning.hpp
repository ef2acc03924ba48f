// Between the samples and pixels of a whole image and those of one of its sectors.
#pragma once

#include "engine.hpp"

namespace feedhorn::wstack {

struct Sector {
  int64_t x, y;  ///< its lowest pixel
  Tangent tangent;
};

Array<double> tilted_uvw(const Context& context, const Tangent& tangent,
                         const fh_sample_block& block);

/// Shifts the phase centre to the tangent point. Null `values` mean V = 1.
void turn_to(const Context& context, const Tangent& tangent, int bits, const fh_sample_block& block,
             const void* values, void* turned);
void add_turned_back(const Context& context, const Tangent& tangent, int bits,
                     const fh_sample_block& block, const void* turned, void* values);

/// A sector may reach beyond the image, where it is zero.
void paste(const Context& context, const Sector& sector, const fh_image_grid& own,
           const void* pixels, const fh_image_grid& whole, void* image);
void cut_out(const Context& context, const Sector& sector, const fh_image_grid& own, void* pixels,
             const fh_image_grid& whole, const void* image);

}  // namespace feedhorn::wstack
