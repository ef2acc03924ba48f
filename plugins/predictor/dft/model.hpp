// Visibilities of point and Gaussian sources, by direct sums on either device.
#pragma once

#include <vector>

#include "feedhorn/interfaces/gridder.h"
#include "imaging/sky/source.hpp"

namespace feedhorn::imaging {

/// A Gaussian's visibility is its flux times exp(uu u^2 + uv u v + vv v^2).
struct SourceShape {
  double l, m, n_minus_1;
  double uu, uv, vv;
};

class DftModel {
 public:
  DftModel(const Context& context, std::vector<Source> sources, double epsilon);

  /// visibilities += factor * model, whatever the weights.
  void add(const fh_sample_block& block, int bits, double factor, void* visibilities) const;

 private:
  Context context_;
  int bits_;            ///< of the arithmetic
  int64_t points_ = 0;  ///< they come first
  Array<SourceShape> shapes_;
  Array<Spectrum> spectra_;
};

}  // namespace feedhorn::imaging
