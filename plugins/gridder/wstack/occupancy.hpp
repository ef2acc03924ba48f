// Which tiles of which planes hold data, and where they are stored.
//
// Real arrays fill a few percent of their w-cube, so only occupied tiles exist, and only the
// bands (16 grid lines of one u tile) that hold any are transformed. Planes are worked through in
// batches, and the tiles of the planes in hand live in a ring.
#pragma once

#include <bit>
#include <cstdint>
#include <vector>

#include "mapping.hpp"

namespace feedhorn::wstack {

/// The occupied bins in the order of their keys. Bin i owns the sorted items from first[i] up to
/// first[i + 1].
struct Bins {
  std::vector<uint64_t> keys;
  std::vector<int64_t> first = {0};
};

/// 64 tiles along a band.
struct TileWord {
  uint64_t occupied = 0;
  int64_t tiles_before = 0;  ///< in all earlier words, bands and planes
};

struct Band {
  int plane, tile_u;
};

/// The kernels' view of the occupancy, in device memory.
struct TileMap {
  const int32_t* band_of;  ///< [plane][u tile], or -1
  const Band* bands;
  const TileWord* words;  ///< [band][word]
  int tiles_u;
  int words_per_band;
  uint32_t ring_tiles;

  /// The first cell of a tile in the ring, or -1 for an empty tile. Cells are [u][v].
  FH_PORTABLE int64_t find_in_band(int64_t band, int tile_v) const {
    const TileWord word = words[band * words_per_band + tile_v / 64];
    const uint64_t bit = uint64_t{1} << (tile_v % 64);
    if ((word.occupied & bit) == 0) return -1;
#ifdef __CUDA_ARCH__
    const int earlier = __popcll(word.occupied & (bit - 1));
#else
    const int earlier = std::popcount(word.occupied & (bit - 1));
#endif
    return int64_t{static_cast<uint32_t>(word.tiles_before + earlier) % ring_tiles} * kTileCells;
  }

  /// For a tile that some sample reaches.
  FH_PORTABLE int64_t find(int plane, int tile_u, int tile_v) const {
    return find_in_band(band_of[int64_t{plane} * tiles_u + tile_u], tile_v);
  }
};

/// Consecutive planes that all hold data.
struct Batch {
  int first_plane, planes;
  int64_t first_band, bands;
  /// The bins whose footprint begins in these planes.
  int64_t first_bin, end_bin;
  /// The tiles of these planes and of the later ones that those bins reach.
  int64_t first_tile, end_tile;
};

struct BatchLimits {
  int planes;
  int64_t bands;
  int64_t tiles;
};

class Occupancy {
 public:
  Occupancy(const Mapping& mapping, const Bins& bins, int threads);

  /// A batch of one plane may exceed the limits.
  std::vector<Batch> batches(const BatchLimits& limits) const;

  int64_t tiles() const { return first_tile_.back(); }
  /// The bands of a plane are first_band[plane] up to first_band[plane + 1].
  std::vector<int64_t> first_band;
  std::vector<int32_t> band_of;
  std::vector<Band> bands;
  std::vector<TileWord> words;
  int words_per_band;

 private:
  Mapping mapping_;
  std::vector<int64_t> first_bin_;   ///< by plane
  std::vector<int64_t> first_tile_;  ///< by plane
};

}  // namespace feedhorn::wstack
