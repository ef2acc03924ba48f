// The running sums of one sub-integration, on the device.
#pragma once

#include <vector>

#include "pulsar/fold/phases.hpp"

namespace feedhorn::pulsar {

/// Of one rank's channels.
struct MeanProfiles {
  std::vector<float> values;   ///< [channel][product][bin]; a bin without a sample has the mean
  std::vector<float> weights;  ///< [channel], in samples; zero where values were not finite
  std::vector<double> hits;    ///< [bin]
  bool damaged = false;        ///< some values were not finite
};

class ProfileSums {
 public:
  ProfileSums(const Context& context, Observation stream, int64_t bins);

  uint64_t bytes() const { return (count() + bins_) * sizeof(double); }

  /// Voltages must be unpacked. `samples` are some of the packet's.
 void add(const Packet& packet, Share samples, PhaseTable& phases);
MeanProfiles means(const ProductMap& map) const;
 void clear() const;

 private:
  int64_t count() const;
  /// Returns the bin's weight.
  double read_bin(const std::vector<double>& sums, int64_t channel, int64_t bin, double hits,
                  std::array<double, 4>& products) const;

  Context context_;
  Observation stream_;
  int64_t bins_, channels_, copies_;
  Array<double> sums_, hits_;
};

}  // namespace feedhorn::pulsar
