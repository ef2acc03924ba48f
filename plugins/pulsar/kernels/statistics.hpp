// The kernels behind the flagging in `fold`. All pointers are to the device's memory.
#pragma once

#include "pulsar/kernels/kernels.hpp"

namespace feedhorn::pulsar {

/// Some samples of a packet, cut into cells. The first and the last may be short.
struct CellGrid {
  Share times;          ///< from the start of the packet
  int64_t skipped = 0;  ///< samples of the first cell that come before them
  int64_t length = 1;

  FH_PORTABLE int64_t cells() const { return divide_up(skipped + times.count, length); }
  FH_PORTABLE int64_t first(int64_t cell) const {
    return times.first + (cell == 0 ? 0 : cell * length - skipped);
  }
  FH_PORTABLE int64_t end(int64_t cell) const {
    return times.first + std::min(times.count, (cell + 1) * length - skipped);
  }
};

/// The mean and the variance of the intensity, to [cell][2][channel]; NaN where the weight is 0.
void measure_cells(const Context& context, const Spectra& spectra, const CellGrid& grid, float* to);
/// The voltages must be unpacked and complex.
void measure_cells(const Context& context, const Voltages& voltages, const CellGrid& grid,
                   float* to);

struct BandSums {
  const float* levels;    ///< [channel]
  const float* factors;   ///< [cell][channel]; a channel with 0 is not read
  const int32_t* starts;  ///< [band + 1], channels
  int64_t bands;
};

/// Sums factor (intensity - level) over the channels of each band, to [time][band].
void sum_bands(const Context& context, const Spectra& spectra, const CellGrid& grid,
               const BandSums& sums, float* to);

/// Moves `count` samples from their bins to the bin `spare`, and takes them off `hits`. Their
/// numbers in `samples` are `first` more than their places in `bin_of`.
void drop_samples(const Context& context, const int32_t* samples, int64_t count, int64_t first,
                  int32_t spare, int32_t* bin_of, double* hits);

/// `given` may be null, for weights of 1.
void multiply_weights(const Context& context, const float* given, const float* factors,
                      int64_t channels, float* to);

/// Takes gains[channel] baseline[time] + offsets[channel] off the intensity of unpacked spectra.
void subtract_baseline(const Context& context, const Spectra& shape, const float* baseline,
                       const float* gains, const float* offsets, float* values);

/// Adds `part` [bin] to `hits` [bin], and to `lost` [bin][channel] where the weight is 0.
void add_hits(const Context& context, const double* part, int64_t bins, const float* weights,
              int64_t channels, double* hits, double* lost);

}  // namespace feedhorn::pulsar
