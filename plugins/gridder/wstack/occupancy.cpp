#include "occupancy.hpp"

#include <algorithm>

#include "common/parallel.hpp"

namespace feedhorn::wstack {

Occupancy::Occupancy(const Mapping& mapping, const Bins& bins, int threads)
    : band_of(static_cast<size_t>(mapping.planes()) * mapping.tiles_u, -1),
      words_per_band(static_cast<int>(divide_up(mapping.tiles_v, 64))),
      mapping_(mapping) {
  const int planes = mapping.planes();
  for (int plane = 0; plane <= planes; ++plane) {
    first_bin_.push_back(std::ranges::lower_bound(bins.keys, mapping.key({plane, 0, 0})) -
                         bins.keys.begin());
  }
  std::vector<Bin> places(bins.keys.size());
  parallel_ranges(threads, std::ssize(places), 1 << 14, [&](int64_t first, int64_t end, int) {
    for (int64_t i = first; i < end; ++i) places[i] = mapping.bin(bins.keys[i]);
  });
  // A footprint may run over into the next tile on both axes.
  const auto for_each_reach = [&](const auto& mark) {
    parallel_jobs(threads, planes, [&](int64_t plane, int /*thread*/) {
      int32_t* plane_bands = &band_of[plane * mapping.tiles_u];
      const int64_t first = first_bin_[std::max<int64_t>(0, plane - mapping.w_support + 1)];
      for (int64_t i = first; i < first_bin_[plane + 1]; ++i) {
        mark(plane_bands[places[i].tile_u], places[i].tile_v);
        mark(plane_bands[next_tile(places[i].tile_u, mapping.tiles_u)], places[i].tile_v);
      }
    });
  };

  for_each_reach([](int32_t& band, int /*tile_v*/) { band = 0; });
  for (int plane = 0; plane < planes; ++plane) {
    first_band.push_back(std::ssize(bands));
    for (int tile_u = 0; tile_u < mapping.tiles_u; ++tile_u) {
      int32_t& band = band_of[int64_t{plane} * mapping.tiles_u + tile_u];
      if (band < 0) continue;
      band = static_cast<int32_t>(bands.size());
      bands.push_back({plane, tile_u});
    }
  }
  first_band.push_back(std::ssize(bands));

  words.resize(bands.size() * words_per_band);
  for_each_reach([&](int64_t band, int tile_v) {
    for (const int tile : {tile_v, next_tile(tile_v, mapping.tiles_v)}) {
      words[band * words_per_band + tile / 64].occupied |= uint64_t{1} << (tile % 64);
    }
  });
  int64_t count = 0;
  for (TileWord& word : words) {
    word.tiles_before = count;
    count += std::popcount(word.occupied);
  }
  if (count > UINT32_MAX) throw BadInput("the samples fill too much of the w-cube for one plan");
  for (const int64_t band : first_band) {
    first_tile_.push_back(band < std::ssize(bands) ? words[band * words_per_band].tiles_before
                                                   : count);
  }
}

std::vector<Batch> Occupancy::batches(const BatchLimits& limits) const {
  const int planes = mapping_.planes();
  const auto span = [&](int first, int end) {
    return Batch{first,
                 end - first,
                 first_band[first],
                 first_band[end] - first_band[first],
                 first_bin_[first],
                 first_bin_[end],
                 first_tile_[first],
                 first_tile_[std::min(planes, end + mapping_.w_support - 1)]};
  };
  const auto is_empty = [&](int plane) { return first_band[plane] == first_band[plane + 1]; };
  const auto fits = [&](const Batch& batch) {
    return batch.planes <= limits.planes && batch.bands <= limits.bands &&
           batch.end_tile - batch.first_tile <= limits.tiles;
  };
  std::vector<Batch> result;
  for (int first = 0, end = 1; first < planes; first = end++) {
    if (is_empty(first)) continue;
    while (end < planes && !is_empty(end) && fits(span(first, end + 1))) ++end;
    result.push_back(span(first, end));
  }
  return result;
}

}  // namespace feedhorn::wstack
