// The w-stacking algorithm, for any device. docs/gridders.md explains it.
#pragma once

#include <array>
#include <memory>
#include <vector>

#include "engine.hpp"
#include "feedhorn/gridder.hpp"
#include "sweeps.hpp"

namespace feedhorn::wstack {

class Plan : public GridderPlan {
 public:
  Plan(const Context& context, const Fft& fft, const Settings& settings, const fh_image_grid& grid,
       Blocks blocks);

  void grid(const void* const* visibilities, void* image) override;
  void degrid(const void* image, void* const* visibilities) override;

 private:
  void lay_out_tiles();
  void record_choices() const;
  PlaneTransform& transform(int32_t direction);
  void clear_tiles(const Tiles& tiles, uint64_t tile_bytes, int64_t first, int64_t end) const;
  uint64_t image_bytes(int bits) const;

  Context context_;
  Fft fft_;
  int data_bits_;
  Blocks blocks_;
  Scheme scheme_;
  Correction correction_;
  std::unique_ptr<Spreader> spreader_;
  std::unique_ptr<Occupancy> occupancy_;
  std::vector<Batch> batches_;
  Array<int32_t> band_of_;
  Array<Band> bands_;
  Array<TileWord> words_;
  TileMap map_{};
  std::array<std::unique_ptr<PlaneTransform>, 2> transforms_;
};

}  // namespace feedhorn::wstack
