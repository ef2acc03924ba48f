#include "pulsar/search/find-pulses/waterfall.hpp"

#include <cmath>

#include "common/loops.hpp"

namespace feedhorn::pulsar::search {

/// The corner-turned spectra that a packet of series carries.
struct PacketChannels {
  explicit PacketChannels(const Packet& packet)
      : data(packet["channels"].raw()),
        bytes(packet["channels"].type().bits == 8),
        stride(packet["channels"].shape()[1]),
        origin(packet.meta["channels_origin"].integer()),
        first(packet.meta["first_sample"].integer()),
        end(packet.meta["data_end"].integer()) {}

  FH_PORTABLE float at(int64_t channel, int64_t sample) const {
    const int64_t index = channel * stride + sample - origin;
    return bytes ? static_cast<float>(static_cast<const uint8_t*>(data)[index])
                 : static_cast<const float*>(data)[index];
  }

  const void* data;
  bool bytes;
  int64_t stride, origin, first, end;
};

Waterfall cut_waterfall(const Context& context, const Event& event, double dm,
                        const Array<double>& lags, const Packet& previous, const Packet& current) {
  const int64_t channels = lags.size();
  // Fewer bands show a faint pulse better.
  const double wanted = std::clamp<double>(event.snr * event.snr / 8, 8, Waterfall::kMostBands);
  Waterfall picture{event, static_cast<int>(std::min<double>(wanted, channels))};
  const PacketChannels before(previous);
  const PacketChannels now(current);
  const int64_t first = picture.first_sample();
  const int64_t step = picture.column_samples();
  const double* lag = lags.data();
  const Array<float> array = context.device.array<float>(channels * Waterfall::kColumns);
  float* means = array.data();
  for_each(context, channels, Waterfall::kColumns, [=] FH_PORTABLE(int64_t c, int64_t column) {
    const int64_t start = first + column * step + std::llround(dm * lag[c]);
    float sum = NAN;
    if (start >= before.first && start + step <= now.end) {
      sum = 0;
      for (int64_t t = start; t < start + step; ++t) sum += (t < now.first ? before : now).at(c, t);
    }
    means[c * Waterfall::kColumns + column] = sum / static_cast<float>(step);
  });

  const std::vector<float> all = context.device.download(means, array.size());
  for (int band = 0; band < picture.bands; ++band) {
    const Share part = Share::of(channels, band, picture.bands);
    for (int64_t i = part.first * Waterfall::kColumns; i < part.end() * Waterfall::kColumns; ++i) {
      picture.means[band * Waterfall::kColumns + i % Waterfall::kColumns] +=
          all[i] / static_cast<float>(part.count);
    }
  }
  return picture;
}

}  // namespace feedhorn::pulsar::search
