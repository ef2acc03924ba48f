// CLEAN in the image plane, for one square field and all its frequency bins.
#pragma once

#include <optional>

#include "clark.hpp"
#include "components.hpp"
#include "smoother.hpp"
#include "spectral_fit.hpp"

namespace feedhorn::imaging {

struct Scale {
  double sigma = 0;  ///< pixels
  double bias = 1;   ///< what its peaks count for, against those of points
};

struct MinorSetup {
  Window window;
  std::vector<uint16_t> allowed;  ///< 0 or 1 for each pixel
  std::vector<Scale> scales;      ///< at most 15, and points first
  Psfs psfs;
  int64_t tile_side;
  std::vector<double> bin_weights;  ///< which add up to 1
  double gain;
};

/// A peak's strength is its magnitude in the weighted sum of the bins, times its scale's bias.
/// With `in_windows`, a scale is sought only where it has been found before.
class MinorCycle {
 public:
  MinorCycle(const Context& context, MinorSetup setup, const SpectralFit& fit);

  /// `residuals` times `factors` are in janskys a beam.
  void load(const std::vector<Tensor>& residuals, std::span<const double> factors);
  void add_windows(const Components& points);

  /// Of the residual as it was loaded.
  double noise() const;
  double peak() const;

  /// The greatest strength in each tile. Call it before `clean`.
  std::vector<float> survey(bool in_windows);

  /// Takes components down to a strength, and returns how many.
  int64_t clean(double level, int64_t most_iterations, bool in_windows, Components& model);

 private:
  struct State {
    double strength = 0;
    bool is_fresh = false;
    bool has_windows = false;
  };

  int64_t size() const { return setup_.window.width; }
  int64_t bins() const { return std::ssize(setup_.bin_weights); }
  Smoother& smoother();
  Search search_of(size_t scale, bool in_windows);
  std::vector<float> measure(size_t scale, bool in_windows);
  size_t strongest_scale(bool in_windows);
  Array<float> values_at(const PixelList& list, size_t scale);
  Psfs psfs_of(size_t scale);
  std::vector<float> steps_for(const Psfs& psfs) const;
  void collect(const PixelList& list, const Array<float>& fluxes, size_t scale, Components& model);

  Context context_;
  MinorSetup setup_;
  const SpectralFit& fit_;
  Array<uint16_t> marks_;  ///< bit 0: allowed; bit 1 + s: a window of scale s
  Array<float> weights_, residuals_, joint_;
  std::vector<State> states_;

  std::optional<Smoother> smoother_;
  bool smoother_is_loaded_ = false;
  bool is_as_loaded_ = true;
  Array<float> smoothed_, smoothed_psfs_;
  std::optional<size_t> smoothed_scale_, smoothed_psfs_scale_;
};

}  // namespace feedhorn::imaging
