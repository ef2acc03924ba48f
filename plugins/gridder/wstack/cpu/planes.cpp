// Tiles to image and back on the CPU. No plane ever exists whole: bands are transformed along v
// and cropped, and then each image row goes through all planes of the batch while it is in cache.
#include <algorithm>
#include <complex>
#include <cstring>

#include "common/parallel.hpp"
#include "gridder/wstack/engine.hpp"
#include "row_screen.hpp"

namespace feedhorn::wstack {
namespace {

/// Between the transforms the values lie as [row block][band][row in block][line in band], so
/// that both sides move pieces of a kilobyte.
constexpr int kRowBlock = 8;

template <class Real>
class CpuPlanes : public PlaneTransform {
  using Complex = std::complex<Real>;

 public:
  CpuPlanes(const Context& context, const Fft& fft, const Layout& layout, int32_t direction,
            const RowFunctions<Real>& kernels)
      : context_(context),
        fft_(fft),
        layout_(layout),
        mapping_(layout.scheme.mapping),
        screen_(layout.scheme.screen),
        kernels_(kernels),
        to_image_(direction == FH_FFT_FORWARD),
        // The padding keeps the lines of a band out of each other's cache sets.
        pitch_(std::max(mapping_.cells_u(), mapping_.cells_v()) + 8) {
    const auto plan = [&](int cells, int64_t executions) {
      fh_fft_spec spec = Fft::lines(direction, layout.scheme.bits, cells, 1);
      spec.concurrent = 1;
      spec.executions = executions;
      return fft.plan(spec);
    };
    const int64_t lines = std::ssize(layout.occupancy.bands) * kTile;
    const int64_t rows = int64_t{screen_.height} * mapping_.planes();
    const bool square = mapping_.cells_u() == mapping_.cells_v();
    along_u_ = plan(mapping_.cells_u(), square ? rows + lines : rows);
    along_v_ = square ? along_u_ : plan(mapping_.cells_v(), lines);
    for (const Batch& batch : layout.batches) most_bands_ = std::max(most_bands_, batch.bands);
  }

  void run(const Batch& batch, const Tiles& tiles, void* image) override {
    const Array<Complex> crossing =
        context_.device.array<Complex>(most_bands_ * band_values(layout_.scheme));
    const auto along_v = [&] {
      with_scratch(batch.bands, [&](int64_t band, const Scratch& scratch) {
        const Crop crop{crossing.data() + band * kRowBlock * kTile,
                        batch.bands * kRowBlock * kTile};
        if (to_image_) {
          band_from_tiles(batch.first_band + band, tiles, scratch, crop);
        } else {
          band_to_tiles(batch.first_band + band, tiles, scratch, crop);
        }
      });
    };
    if (to_image_) along_v();
    with_scratch(divide_up(screen_.height, kRowBlock), [&](int64_t block, const Scratch& scratch) {
      const int first = static_cast<int>(block) * kRowBlock;
      for (int y = first; y < std::min(screen_.height, first + kRowBlock); ++y) {
        Complex* values = crossing.data() + (block * batch.bands * kRowBlock + y - first) * kTile;
        Real* pixels = static_cast<Real*>(image) + int64_t{y} * screen_.width;
        kernels_.set_phases(screen_, y, batch.first_plane, scratch.row);
        if (to_image_) {
          row_from_planes(batch, values, scratch, pixels);
        } else {
          row_to_planes(batch, pixels, scratch, values);
        }
      }
    });
    if (!to_image_) along_v();
  }

 private:
  struct Scratch {
    Complex* input;   ///< one line; zero between uses
    Complex* output;  ///< kTile lines
    RowScreen<Real> row;
  };

  /// Where one band's image rows lie between the transforms.
  struct Crop {
    Complex* first;
    int64_t block_stride;
    Complex* row(int y) const {
      return first + y / kRowBlock * block_stride + y % kRowBlock * kTile;
    }
  };

  template <class Work>
  void with_scratch(int64_t jobs, const Work& work) const {
    const int length = static_cast<int>(round_up(screen_.width, 16));
    std::vector<Array<Complex>> memory(context_.host.threads());
    parallel_jobs(context_.host.threads(), jobs, [&](int64_t job, int thread) {
      Array<Complex>& own = memory[thread];
      if (own.size() == 0) {
        own = context_.device.array<Complex>((kTile + 1) * pitch_ +
                                             RowScreen<Real>::kArrays * length / 2);
        std::fill_n(own.data(), pitch_, Complex());
        std::fill(own.data() + (kTile + 1) * pitch_, own.data() + own.size(), Complex());
      }
      work(job, Scratch{own.data(),
                        own.data() + pitch_,
                        {reinterpret_cast<Real*>(own.data() + (kTile + 1) * pitch_), length}});
    });
  }

  /// The occupied tiles of a band: where each begins along v, and its cells.
  std::vector<std::pair<int, Complex*>> tiles_of(int64_t band, const Tiles& tiles) const {
    std::vector<std::pair<int, Complex*>> found;
    for (int tile = 0; tile < mapping_.tiles_v; ++tile) {
      const int64_t cell = tiles.map.find_in_band(band, tile);
      if (cell >= 0) found.emplace_back(tile * kTile, static_cast<Complex*>(tiles.ring) + cell);
    }
    return found;
  }

  static void copy_tile_side(const Complex* from, Complex* to) {
    std::memcpy(to, from, kTile * sizeof(Complex));
  }
  static void clear_tile_side(Complex* values) { std::fill_n(values, kTile, Complex()); }

  int first_row() const { return mapping_.cells_v() / 2 - screen_.height / 2; }
  int first_pixel() const { return mapping_.cells_u() / 2 - screen_.width / 2; }

  void band_from_tiles(int64_t band, const Tiles& tiles, const Scratch& scratch,
                       const Crop& crop) const {
    const auto occupied = tiles_of(band, tiles);
    for (int line = 0; line < kTile; ++line) {
      for (const auto& [v, cells] : occupied)
        copy_tile_side(cells + line * kTile, scratch.input + v);
      fft_.execute(along_v_, scratch.input, scratch.output + line * pitch_);
    }
    for (const auto& [v, cells] : occupied) clear_tile_side(scratch.input + v);
    const Complex* lines = scratch.output + first_row();
    for (int y = 0; y < screen_.height; ++y) {
      Complex* row = crop.row(y);
      for (int line = 0; line < kTile; ++line) row[line] = lines[line * pitch_ + y];
    }
  }

  void band_to_tiles(int64_t band, const Tiles& tiles, const Scratch& scratch,
                     const Crop& crop) const {
    for (int y = 0; y < screen_.height; ++y) {
      const Complex* row = crop.row(y);
      for (int line = 0; line < kTile; ++line) scratch.output[line * pitch_ + y] = row[line];
    }
    const auto occupied = tiles_of(band, tiles);
    for (int line = 0; line < kTile; ++line) {
      std::copy_n(scratch.output + line * pitch_, screen_.height, scratch.input + first_row());
      fft_.execute(along_v_, scratch.input, scratch.output);
      for (const auto& [v, cells] : occupied)
        copy_tile_side(scratch.output + v, cells + line * kTile);
    }
    std::fill_n(scratch.input + first_row(), screen_.height, Complex());
  }

  /// Calls visit(u, offset) for each band of a plane: its first line, and its place in `values`.
  template <class Visit>
  void for_each_band(const Batch& batch, int plane, const Visit& visit) const {
    const Occupancy& occupancy = layout_.occupancy;
    const int64_t end = occupancy.first_band[batch.first_plane + plane + 1];
    for (int64_t band = occupancy.first_band[batch.first_plane + plane]; band < end; ++band) {
      visit(occupancy.bands[band].tile_u * kTile, (band - batch.first_band) * kRowBlock * kTile);
    }
  }

  void row_from_planes(const Batch& batch, const Complex* values, const Scratch& scratch,
                       Real* pixels) const {
    for (int plane = batch.planes - 1; plane >= 0; --plane) {
      for_each_band(batch, plane,
                    [&](int u, int64_t at) { copy_tile_side(values + at, scratch.input + u); });
      fft_.execute(along_u_, scratch.input, scratch.output);
      for_each_band(batch, plane,
                    [&](int u, int64_t /*at*/) { clear_tile_side(scratch.input + u); });
      kernels_.add_plane(scratch.row, reinterpret_cast<Real*>(scratch.output + first_pixel()),
                         plane == batch.planes - 1);
    }
    kernels_.finish_sum(scratch.row);
    for (int x = 0; x < screen_.width; ++x) pixels[x] += scratch.row.pixels[x];
  }

  void row_to_planes(const Batch& batch, const Real* pixels, const Scratch& scratch,
                     Complex* values) const {
    std::copy_n(pixels, screen_.width, scratch.row.pixels);
    for (int plane = 0; plane < batch.planes; ++plane) {
      kernels_.next_plane(scratch.row, reinterpret_cast<Real*>(scratch.input + first_pixel()),
                          plane == 0);
      fft_.execute(along_u_, scratch.input, scratch.output);
      for_each_band(batch, plane,
                    [&](int u, int64_t at) { copy_tile_side(scratch.output + u, values + at); });
    }
  }

  Context context_;
  Fft fft_;
  Layout layout_;
  Mapping mapping_;
  Screen screen_;
  RowFunctions<Real> kernels_;
  bool to_image_;
  int64_t pitch_;
  int64_t most_bands_ = 0;
  Fft::Plan along_u_, along_v_;
};

}  // namespace

int64_t band_values(const Scheme& scheme) {
  return kTile * round_up(scheme.screen.height, kRowBlock);
}

std::unique_ptr<PlaneTransform> make_plane_transform(const Context& context, const Fft& fft,
                                                     const Layout& layout, int32_t direction) {
  const RowKernels& kernels = best_row_kernels();
  if (layout.scheme.bits == 32) {
    return std::make_unique<CpuPlanes<float>>(context, fft, layout, direction, kernels.in_float);
  }
  return std::make_unique<CpuPlanes<double>>(context, fft, layout, direction, kernels.in_double);
}

}  // namespace feedhorn::wstack
