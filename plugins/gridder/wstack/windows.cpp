#include "gridder/wstack/windows.hpp"

#include "common/loops.hpp"
#include "common/ranks.hpp"

namespace feedhorn::wstack {
namespace {

/// In squares, so that both sides use whole cache lines.
template <class Real>
void transpose_window(const Context& context, int64_t width, int64_t height, const Real* from,
                      Real* to) {
  const int64_t across = divide_up(width, kTile);
  for_each(context, across * divide_up(height, kTile), kTileCells,
           [=] FH_PORTABLE(int64_t square, int64_t cell) {
             const int64_t x = square % across * kTile + cell / kTile;
             const int64_t y = square / across * kTile + cell % kTile;
             if (x < width && y < height) to[x * height + y] = from[y * width + x];
           });
}

template <class Real>
void copy_window(const Context& context, int64_t width, int64_t height, const Real* from,
                 int64_t from_width, Real* to, int64_t to_width) {
  for_each(context, height, width, [=] FH_PORTABLE(int64_t y, int64_t x) {
    to[y * to_width + x] = from[y * from_width + x];
  });
}

}  // namespace

void paste(const Context& context, const Sector& sector, const fh_image_grid& own,
           const void* pixels, const fh_image_grid& whole, void* image) {
  with_precision(whole.bits, [&]<class Real>(Real) {
    copy_window(context, std::min(own.width, whole.width - sector.x),
                std::min(own.height, whole.height - sector.y), static_cast<const Real*>(pixels),
                own.width, static_cast<Real*>(image) + sector.y * whole.width + sector.x,
                whole.width);
  });
}

void cut_out(const Context& context, const Sector& sector, const fh_image_grid& own, void* pixels,
             const fh_image_grid& whole, const void* image) {
  const int64_t width = std::min(own.width, whole.width - sector.x);
  const int64_t height = std::min(own.height, whole.height - sector.y);
  if (width * height < own.width * own.height)
    context.device.zero(pixels, own.width * own.height * whole.bits / 8);
  with_precision(whole.bits, [&]<class Real>(Real) {
    copy_window(context, width, height,
                static_cast<const Real*>(image) + sector.y * whole.width + sector.x, whole.width,
                static_cast<Real*>(pixels), own.width);
  });
}

void transpose(const Context& context, const fh_image_grid& grid, const void* from, void* to) {
  const Ranks ranks(context.host);
  const auto rows_of = [&](int rank) { return image_share(grid.height, rank, ranks.count); };
  const auto columns_of = [&](int rank) {
    return image_share(grid.width, rank, ranks.count).count;
  };
  const int64_t rows = rows_of(ranks.rank).count;
  const int64_t columns = columns_of(ranks.rank);
  with_precision(grid.bits, [&]<class Real>(Real) {
    if (ranks.count == 1) {
      transpose_window(context, grid.width, rows, static_cast<const Real*>(from),
                       static_cast<Real*>(to));
      return;
    }
    const Array<Real> outgoing = context.device.array<Real>(grid.width * rows);
    const Array<Real> arriving = context.device.array<Real>(grid.height * columns);
    transpose_window(context, grid.width, rows, static_cast<const Real*>(from), outgoing.data());
    Counts sent;
    Counts received;
    for (int rank = 0; rank < ranks.count; ++rank) {
      sent.push_back(columns_of(rank) * rows * sizeof(Real));
      received.push_back(columns * rows_of(rank).count * sizeof(Real));
    }
    ranks.exchange_on(context.device, outgoing.data(), sent, arriving.data(), received);
    for (int rank = 0; rank < ranks.count; ++rank) {
      const Share part = rows_of(rank);
      copy_window(context, part.count, columns, arriving.data() + columns * part.first, part.count,
                  static_cast<Real*>(to) + part.first, grid.height);
    }
  });
}

}  // namespace feedhorn::wstack
