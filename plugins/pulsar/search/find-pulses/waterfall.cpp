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

Waterfall DeviceWaterfall::download(const Device& device) const {
  Waterfall picture{*this};
  device.copy(picture.means.data(), means.data(), sizeof(float) * bands * kColumns,
              FH_COPY_TO_HOST);
  return picture;
}

DeviceWaterfall cut_waterfall(const Context& context, const Event& event, double dm,
                              const Array<double>& lags, const Packet& previous,
                              const Packet& current) {
  const int64_t channels = lags.size();
  // Fewer bands show a faint pulse better.
  const double wanted = std::clamp<double>(event.snr * event.snr / 8, 8, Waterfall::kMostBands);
  const auto bands = static_cast<int>(std::min<double>(wanted, channels));
  DeviceWaterfall picture{{event, bands},
                          context.device.array<float>(Waterfall::kMostBands * Waterfall::kColumns)};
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

  float* to = picture.means.data();
  for_each(context, bands, Waterfall::kColumns, [=] FH_PORTABLE(int64_t band, int64_t column) {
    const int64_t begin = band * channels / bands;
    const int64_t end = (band + 1) * channels / bands;
    float sum = 0;
    for (int64_t c = begin; c < end; ++c) sum += means[c * Waterfall::kColumns + column];
    to[band * Waterfall::kColumns + column] = sum / static_cast<float>(end - begin);
  });
  return picture;
}

}  // namespace feedhorn::pulsar::search
