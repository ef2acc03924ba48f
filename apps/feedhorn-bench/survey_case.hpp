// A seeded filterbank of 4096 channels from 1550 down to 1250 MHz, as a file in memory or a pipe.
#pragma once

#include <string>
#include <thread>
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

  double sample_time = 50e-6;
  int64_t samples = 0;
  uint64_t seed = 1;
  std::vector<Burst> bursts = {};
  std::vector<Pulsar> pulsars = {};

  double length() const { return static_cast<double>(samples) * sample_time; }
  /// In samples, for a unit of DM.
  double lag(int64_t channel) const;
};

class SurveyFile {
 public:
  /// A pipe is generated while it is read, and can be read once.
  SurveyFile(Survey survey, bool pipe, int threads);
  SurveyFile(const SurveyFile&) = delete;
  SurveyFile& operator=(const SurveyFile&) = delete;
  ~SurveyFile();

  std::string path() const { return "/proc/self/fd/" + std::to_string(descriptor_); }

 private:
  void write_all(int descriptor, int threads) const;
  void generate(int64_t first, int64_t count, uint8_t* spectra) const;

  Survey survey_;
  std::vector<uint8_t> noise_;
  int descriptor_ = -1;
  std::thread writer_;
};

}  // namespace feedhorn::bench
