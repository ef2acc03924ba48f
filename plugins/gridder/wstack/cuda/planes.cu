// Tiles to image and back on the GPU. Occupied bands are transformed along v. Then a few image
// rows at a time, from all planes of the batch, are transformed along u and summed in registers.
#include <algorithm>

#include "common/launch.cuh"
#include "gridder/wstack/engine.hpp"

namespace feedhorn::wstack {
namespace {

constexpr int kBandsPerCall = 32;
constexpr int kRowsPerBlock = 32;
constexpr uint64_t kAmpleRowBytes = uint64_t{512} << 20;

/// One block of 256 threads for each tile of each band; lines are [band][line][v].
template <class Real>
__global__ void lines_from_tiles(TileMap map, int64_t first_band, int tiles_v, const double2* ring,
                                 Pair<Real>* lines) {
  const int64_t band = blockIdx.x / tiles_v;
  const int tile = blockIdx.x % tiles_v;
  const int64_t first = map.find_in_band(first_band + band, tile);
  const double2 cell = first < 0 ? double2{0, 0} : ring[first + threadIdx.x];
  lines[((band * kTile + threadIdx.x / kTile) * tiles_v + tile) * kTile + threadIdx.x % kTile] = {
      static_cast<Real>(cell.x), static_cast<Real>(cell.y)};
}

template <class Real>
__global__ void lines_to_tiles(TileMap map, int64_t first_band, int tiles_v,
                               const Pair<Real>* lines, Pair<Real>* ring) {
  const int64_t band = blockIdx.x / tiles_v;
  const int tile = blockIdx.x % tiles_v;
  const int64_t first = map.find_in_band(first_band + band, tile);
  if (first < 0) return;
  ring[first + threadIdx.x] =
      lines[((band * kTile + threadIdx.x / kTile) * tiles_v + tile) * kTile + threadIdx.x % kTile];
}

/// Some image rows of a batch. Their values lie as [row][plane][u].
struct Rows {
  Screen screen;
  int cells_u, cells_v;
  int first_plane, planes;
  int first, count;

  __device__ int64_t offset(int row, int plane) const {
    return (int64_t{row} * planes + plane) * cells_u;
  }
  __device__ int element_of(int x) const { return x - screen.width / 2 + cells_u / 2; }

  /// exp(2 pi i w z) for the first plane and for the step between planes.
  template <class Real>
  __device__ void phases(int x, int row, Pair<Real>& start, Pair<Real>& step) const {
    const int64_t dx = x - screen.width / 2;
    const int64_t dy = first + row - screen.height / 2;
    const double z = screen.z(static_cast<double>(dx * dx + dy * dy) * screen.pixel * screen.pixel);
    const double start_turns = z * (screen.first_w + first_plane * screen.w_step);
    const double step_turns = z * screen.w_step;
    start = phasor(static_cast<Real>(start_turns - rint(start_turns)));
    step = phasor(static_cast<Real>(step_turns - rint(step_turns)));
  }
};

/// Transposes 16 lines x 32 rows of one band through shared memory.
template <class Real, bool kToRows>
__global__ void cross(Rows rows, const Band* bands, Pair<Real>* lines, Pair<Real>* values) {
  __shared__ Pair<Real> square[kTile][kRowsPerBlock + 1];
  const Band band = bands[blockIdx.x];
  const int first_row = blockIdx.y * kRowsPerBlock;
  const int first_v = rows.first + first_row - rows.screen.height / 2 + rows.cells_v / 2;
  const auto line_side = [&] {
    for (int i = threadIdx.x; i < kTile * kRowsPerBlock; i += kBlockThreads) {
      const int line = i / kRowsPerBlock;
      const int row = i % kRowsPerBlock;
      if (first_row + row >= rows.count) continue;
      Pair<Real>& global =
          lines[(int64_t{blockIdx.x} * kTile + line) * rows.cells_v + first_v + row];
      (kToRows ? square[line][row] : global) = kToRows ? global : square[line][row];
    }
  };
  if (kToRows) line_side();
  if (kToRows) __syncthreads();
  for (int i = threadIdx.x; i < kTile * kRowsPerBlock; i += kBlockThreads) {
    const int line = i % kTile;
    const int row = i / kTile;
    if (first_row + row >= rows.count) continue;
    Pair<Real>& global = values[rows.offset(first_row + row, band.plane - rows.first_plane) +
                                band.tile_u * kTile + line];
    (kToRows ? global : square[line][row]) = kToRows ? square[line][row] : global;
  }
  if (!kToRows) __syncthreads();
  if (!kToRows) line_side();
}

template <class Real>
__global__ void add_to_image(Rows rows, const Pair<Real>* __restrict__ values, Real* image) {
  const int x = blockIdx.y * kBlockThreads + threadIdx.x;
  const int row = blockIdx.x;
  if (x >= rows.screen.width) return;
  Pair<Real> start;
  Pair<Real> step;
  rows.phases<Real>(x, row, start, step);
  step.y = -step.y;
  Pair<Real> sum{0, 0};
#pragma unroll 4
  for (int plane = rows.planes - 1; plane >= 0; --plane) {
    const Pair<Real> value = values[rows.offset(row, plane) + rows.element_of(x)];
    sum = times(sum, step);
    sum = {sum.x + value.x, sum.y + value.y};
  }
  image[int64_t{rows.first + row} * rows.screen.width + x] += sum.x * start.x + sum.y * start.y;
}

template <class Real>
__global__ void take_from_image(Rows rows, const Real* image, Pair<Real>* values) {
  const int x = blockIdx.y * kBlockThreads + threadIdx.x;
  const int row = blockIdx.x;
  if (x >= rows.screen.width) return;
  Pair<Real> value;
  Pair<Real> step;
  rows.phases<Real>(x, row, value, step);
  const Real pixel = image[int64_t{rows.first + row} * rows.screen.width + x];
  value = {pixel * value.x, pixel * value.y};
  for (int plane = 0; plane < rows.planes; ++plane, value = times(value, step)) {
    values[rows.offset(row, plane) + rows.element_of(x)] = value;
  }
}

template <class Real>
class CudaPlanes : public PlaneTransform {
  using Complex = Pair<Real>;

 public:
  CudaPlanes(const Context& context, const Fft& fft, const Layout& layout, int32_t direction)
      : context_(context),
        fft_(fft),
        mapping_(layout.scheme.mapping),
        screen_(layout.scheme.screen),
        band_values_(band_values(layout.scheme)),
        to_image_(direction == FH_FFT_FORWARD) {
    int64_t most_planes = 1;
    for (const Batch& batch : layout.batches) {
      most_planes = std::max<int64_t>(most_planes, batch.planes);
      most_bands_ = std::max(most_bands_, batch.bands);
    }
    bands_per_call_ = std::min<int64_t>(kBandsPerCall, most_bands_);
    const uint64_t row_bytes = std::min(kAmpleRowBytes, context.device.info().budget / 16);
    rows_per_call_ = std::clamp<int64_t>(row_bytes / (mapping_.cells_u() * sizeof(Complex)),
                                         most_planes, most_planes * screen_.height);
    fh_fft_spec lines =
        Fft::lines(direction, layout.scheme.bits, mapping_.cells_v(), bands_per_call_ * kTile);
    lines.in_place = 1;
    along_v_ = fft.plan(lines);
    along_u_ =
        fft.plan(Fft::lines(direction, layout.scheme.bits, mapping_.cells_u(), rows_per_call_));
  }

  void run(const Batch& batch, const Tiles& tiles, void* image) override {
    const Device& device = context_.device;
    const Array<Complex> lines =
        device.array<Complex>(round_up(most_bands_, bands_per_call_) * band_values_);
    // The transform leaves its input alone, and every chunk of rows fills the same places in it,
    // so the zeros between them are written once.
    const Array<Complex> input = device.zeroed_array<Complex>(rows_per_call_ * mapping_.cells_u());
    const Array<Complex> output = device.array<Complex>(input.size());
    const int64_t first_unwritten = to_image_ ? batch.bands : 0;
    device.zero(lines.data() + first_unwritten * band_values_,
                (round_up(batch.bands, bands_per_call_) - first_unwritten) * band_values_ *
                    sizeof(Complex));
    const auto all_tiles = static_cast<unsigned>(batch.bands * mapping_.tiles_v);
    if (to_image_) {
      launch(context_, lines_from_tiles<Real>, all_tiles, kTileCells, tiles.map, batch.first_band,
             mapping_.tiles_v, static_cast<const double2*>(tiles.ring), lines.data());
      transform_lines(batch, lines.data());
    }
    const int step = static_cast<int>(rows_per_call_ / batch.planes);
    for (int first = 0; first < screen_.height; first += step) {
      const Rows rows{screen_,
                      mapping_.cells_u(),
                      mapping_.cells_v(),
                      batch.first_plane,
                      batch.planes,
                      first,
                      std::min(step, screen_.height - first)};
      const dim3 squares(static_cast<unsigned>(batch.bands), blocks_for(rows.count, kRowsPerBlock));
      const dim3 pixels(rows.count, blocks_for(screen_.width));
      const Band* bands = tiles.map.bands + batch.first_band;
      if (to_image_) {
        launch(context_, cross<Real, true>, squares, kBlockThreads, rows, bands, lines.data(),
               input.data());
        fft_.execute(along_u_, input.data(), output.data());
        launch(context_, add_to_image<Real>, pixels, kBlockThreads, rows, output.data(),
               static_cast<Real*>(image));
      } else {
        launch(context_, take_from_image<Real>, pixels, kBlockThreads, rows,
               static_cast<const Real*>(image), input.data());
        fft_.execute(along_u_, input.data(), output.data());
        launch(context_, cross<Real, false>, squares, kBlockThreads, rows, bands, lines.data(),
               output.data());
      }
    }
    if (!to_image_) {
      transform_lines(batch, lines.data());
      launch(context_, lines_to_tiles<Real>, all_tiles, kTileCells, tiles.map, batch.first_band,
             mapping_.tiles_v, lines.data(), static_cast<Complex*>(tiles.ring));
    }
  }

 private:
  void transform_lines(const Batch& batch, Complex* lines) const {
    for (int64_t band = 0; band < batch.bands; band += bands_per_call_) {
      fft_.execute(along_v_, lines + band * band_values_, lines + band * band_values_);
    }
  }

  Context context_;
  Fft fft_;
  Mapping mapping_;
  Screen screen_;
  int64_t band_values_;
  bool to_image_;
  int64_t most_bands_ = 1;
  int64_t bands_per_call_;
  int64_t rows_per_call_;
  Fft::Plan along_u_, along_v_;
};

}  // namespace

int64_t band_values(const Scheme& scheme) { return int64_t{kTile} * scheme.mapping.cells_v(); }

std::unique_ptr<PlaneTransform> make_plane_transform(const Context& context, const Fft& fft,
                                                     const Layout& layout, int32_t direction) {
  if (layout.scheme.bits == 32)
    return std::make_unique<CudaPlanes<float>>(context, fft, layout, direction);
  return std::make_unique<CudaPlanes<double>>(context, fft, layout, direction);
}

}  // namespace feedhorn::wstack
