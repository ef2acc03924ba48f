#include "plan.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <ranges>
#include <utility>

namespace feedhorn::wstack {
namespace {

/// Phases advance from plane to plane by multiplication, and start afresh with each batch.
constexpr int kMostPlanesInBatch = 24;
/// Larger batches save only passes over the image.
constexpr uint64_t kAmpleBatchBytes = uint64_t{2} << 30;

Scheme scheme_for(const Context& context, const Settings& settings, const fh_image_grid& grid,
                  const Blocks& blocks) {
  const Phase timer(context.host, "design");
  const Extent extent = measure_extent(context, grid.bits, blocks);
  if (!extent.finite || std::max(extent.u_max, extent.v_max) * grid.pixel > 1e6) {
    throw BadInput("a sample with weight has coordinates that are not finite, or absurdly large");
  }
  return choose_scheme(settings, grid, extent, device_costs());
}

uint64_t bytes_of_tile(int bits) { return uint64_t{kTileCells} * bits / 4; }

}  // namespace

Plan::Plan(const Context& context, const Fft& fft, const Settings& settings,
           const fh_image_grid& grid, Blocks blocks)
    : context_(context),
      fft_(fft),
      data_bits_(grid.bits),
      blocks_(std::move(blocks)),
      scheme_(scheme_for(context, settings, grid, blocks_)),
      correction_(context, scheme_) {
  timed(context_, "sort",
        [&] { spreader_ = make_spreader(context_, scheme_, data_bits_, blocks_); });
  timed(context_, "tile map", [&] { lay_out_tiles(); });
  record_choices();
}

void Plan::lay_out_tiles() {
  occupancy_ =
      std::make_unique<Occupancy>(scheme_.mapping, spreader_->bins(), context_.host.threads());
  const fh_device_info memory = context_.device.info();
  const uint64_t free = memory.budget - std::min(memory.budget, memory.used);
  const uint64_t share = std::min(kAmpleBatchBytes, free / 5);
  const uint64_t band_bytes = band_values(scheme_) * scheme_.bits / 4;
  const uint64_t tile_bytes = bytes_of_tile(spread_bits(scheme_));
  batches_ = occupancy_->batches({kMostPlanesInBatch, static_cast<int64_t>(share / band_bytes),
                                  static_cast<int64_t>(2 * share / tile_bytes)});
  int64_t ring_tiles = 1;
  int64_t most_bands = 0;
  for (const Batch& batch : batches_) {
    ring_tiles = std::max(ring_tiles, batch.end_tile - batch.first_tile);
    most_bands = std::max(most_bands, batch.bands);
  }
  if (const uint64_t needed = ring_tiles * tile_bytes + most_bands * band_bytes;
      needed > memory.budget) {
    throw BadInput(
        fmt::format("not enough memory: the w-planes of this image need {:.3g} GB, and "
                    "the budget is {:.3g} GB",
                    1e-9 * static_cast<double>(needed), 1e-9 * static_cast<double>(memory.budget)));
  }
  band_of_ = context_.device.array_of(occupancy_->band_of);
  bands_ = context_.device.array_of(occupancy_->bands);
  words_ = context_.device.array_of(occupancy_->words);
  map_ = {band_of_.data(),
          bands_.data(),
          words_.data(),
          scheme_.mapping.tiles_u,
          occupancy_->words_per_band,
          static_cast<uint32_t>(ring_tiles)};
}

void Plan::record_choices() const {
  const Mapping& mapping = scheme_.mapping;
  const double lines = static_cast<double>(mapping.planes()) * mapping.tiles_u;
  context_.host.record(
      "scheme",
      Value::map(
          {{"bits", scheme_.bits},
           {"grid", Value::list({mapping.cells_u(), mapping.cells_v()})},
           {"support", mapping.support},
           {"w_support", mapping.w_support},
           {"planes", mapping.planes()},
           {"batches", batches_.size()},
           {"occupied_lines", static_cast<double>(occupancy_->bands.size()) / lines},
           {"occupied_tiles", static_cast<double>(occupancy_->tiles()) / lines / mapping.tiles_v},
           {"error_bound", scheme_.error_bound > 0 ? Value(scheme_.error_bound) : Value()}}));
}

PlaneTransform& Plan::transform(int32_t direction) {
  std::unique_ptr<PlaneTransform>& made = transforms_.at(direction);
  if (!made)
    made = make_plane_transform(context_, fft_, {scheme_, *occupancy_, batches_}, direction);
  return *made;
}

uint64_t Plan::image_bytes(int bits) const {
  return uint64_t{1} * scheme_.screen.width * scheme_.screen.height * bits / 8;
}

void Plan::clear_tiles(const Tiles& tiles, uint64_t tile_bytes, int64_t first, int64_t end) const {
  while (first < end) {
    const int64_t slot = first % map_.ring_tiles;
    const int64_t count = std::min(end - first, map_.ring_tiles - slot);
    context_.device.zero(static_cast<char*>(tiles.ring) + slot * tile_bytes, count * tile_bytes);
    first += count;
  }
}

void Plan::grid(const void* const* visibilities, void* image) {
  const Buffer wide =
      scheme_.bits == data_bits_ ? nullptr : context_.device.allocate(image_bytes(scheme_.bits));
  void* sum = wide ? wide->data : image;
  context_.device.zero(sum, image_bytes(scheme_.bits));
  const uint64_t tile_bytes = bytes_of_tile(spread_bits(scheme_));
  const Buffer ring = context_.device.allocate(map_.ring_tiles * tile_bytes);
  const Tiles tiles{map_, ring->data};
  int64_t cleared = 0;
  for (const Batch& batch : batches_) {
    context_.host.progress("gridding", 1.0 * batch.first_plane / scheme_.mapping.planes());
    timed(context_, "spread", [&] {
      clear_tiles(tiles, tile_bytes, std::exchange(cleared, batch.end_tile), batch.end_tile);
      spreader_->spread(batch, visibilities, tiles);
    });
    timed(context_, "transform", [&] { transform(FH_FFT_FORWARD).run(batch, tiles, sum); });
  }
  timed(context_, "correct", [&] { correction_.apply(sum, scheme_.bits, image, data_bits_); });
  context_.host.progress("gridding", 1);
}

void Plan::degrid(const void* image, void* const* visibilities) {
  for (size_t i = 0; i < blocks_.size() && !spreader_->covers_all(); ++i) {
    context_.device.zero(visibilities[i], blocks_[i].rows * blocks_[i].channels * data_bits_ / 4);
  }
  const Buffer corrected = context_.device.allocate(image_bytes(scheme_.bits));
  timed(context_, "correct",
        [&] { correction_.apply(image, data_bits_, corrected->data, scheme_.bits); });
  const Buffer ring = context_.device.allocate(map_.ring_tiles * bytes_of_tile(scheme_.bits));
  const Tiles tiles{map_, ring->data};
  for (const Batch& batch : std::views::reverse(batches_)) {
    const int planes_left = batch.first_plane + batch.planes;
    context_.host.progress("degridding", 1 - 1.0 * planes_left / scheme_.mapping.planes());
    timed(context_, "transform",
          [&] { transform(FH_FFT_BACKWARD).run(batch, tiles, corrected->data); });
    timed(context_, "interpolate", [&] { spreader_->interpolate(batch, tiles, visibilities); });
  }
  context_.host.progress("degridding", 1);
}

}  // namespace feedhorn::wstack
