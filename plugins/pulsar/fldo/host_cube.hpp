// One candidate's folded profiles in host memory.
#pragma once

#include <map>

#include "pulsar/fldo/optimiser.hpp"
#include "pulsar/fldo/profile_sums.hpp"

namespace feedhorn::pulsar::search {

/// One may serve a thread for many cubes in turn.
class HostCube : public Scorer {
 public:
  explicit HostCube(const Geometry& geometry) : geometry_(geometry) {}

  /// `bins` must be kept.
  void load(const Fold& fold, const Limits& limits, const Bin* bins);

  void search_coarsely(std::vector<Trial>& trials) override;
  void score(std::vector<Trial>& trials) override;

  /// With the weights of each bin.
  Boxcar measure(const Drift& drift) const;
  /// The mean of each bin, in units of the noise.
  std::vector<float> profile(const Drift& drift) const;

  /// The bins by which each sub-integration, or each sub-band, is late.
  std::vector<int> time_shifts(const Drift& drift, int bins, bool dithered = false) const;
  std::vector<int> band_shifts(double dm_drift) const;
  /// The sums over sub-bands, for each sub-integration.
  const Rings& plane(double dm_drift);
  /// Each profile's sums, less its mean.
  const Rings& centred() const { return centred_; }
  const Bin* bins() const { return bins_; }

 private:
  void sum_all(const Drift& drift, std::vector<float>& sums, std::vector<float>& weights) const;

  const Geometry& geometry_;
  Fold fold_;
  CoarseGrid grid_;
  const Bin* bins_ = nullptr;
  Rings centred_{0, 0};
  FoldNoise noise_;
  std::map<double, Rings> planes_;
  std::vector<uint8_t> coarse_shifts_;  ///< kept while cubes have one grid and length
};

}  // namespace feedhorn::pulsar::search
