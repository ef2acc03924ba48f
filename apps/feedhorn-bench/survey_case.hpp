// A seeded filterbank of 4096 channels from 1550 down to 1250 MHz.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace feedhorn::bench {

/// Times are in the highest channel.
struct Burst {
  double dm, sample, snr;
  bool top_hat;  ///< 4 samples at whole-sample delays, or else a Gaussian as wide at half height
};

/// A Gaussian pulse with a duty cycle of 5%.
struct Pulsar {
  double period, dm, acceleration, snr;
};

struct Survey {
  static constexpr int64_t kChannels = 4096;
  static constexpr double kChannelStep = -300e6 / kChannels;

  static double frequency(int64_t channel) { return 1550e6 + kChannelStep * (channel + 0.5); }

  double sample_time = 50e-6;
  int64_t samples = 0;
  uint64_t seed = 1;
  std::vector<Burst> bursts = {};
  std::vector<Pulsar> pulsars = {};

  double length() const { return static_cast<double>(samples) * sample_time; }
  /// In samples, for a unit of DM.
  double lag(int64_t channel) const;
};

class SurveyGenerator {
 public:
  /// The spectra depend on the seed alone if they are made in pieces of this many.
  static constexpr int64_t kPiece = 1024;

  SurveyGenerator(Survey survey, int threads);

  std::string sigproc_header() const;
  void generate(int64_t first, int64_t count, uint8_t* spectra) const;

 private:
  Survey survey_;
  std::vector<uint8_t> noise_;
};

}  // namespace feedhorn::bench
