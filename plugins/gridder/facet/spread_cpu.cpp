// Each thread owns whole grids, so sums need no lock and repeat exactly. All is in double.
#include <array>
#include <complex>

#include "common/parallel.hpp"
#include "feedhorn/units.hpp"
#include "gridder/facet/spread.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "gridder/facet/spread_cpu.cpp"
#include <hwy/foreach_target.h>

#include "common/simd_math-inl.hpp"

#ifndef FEEDHORN_FACET_BATCH
#define FEEDHORN_FACET_BATCH
namespace feedhorn::facet {

constexpr int kBatch = 72;  ///< its arrays stay in the first cache, and out of each other's sets
constexpr int kTapLanes = 16;

/// Samples that have weight, in wavelengths.
struct alignas(64) Batch {
  std::array<double, kBatch> u, v, w, real, imaginary, weight;
};

/// [power][tap], with zeros beyond the support.
struct alignas(64) TapTable {
  std::array<std::array<double, kTapLanes>, kTapLanes> polynomial{};

  explicit TapTable(const wstack::Kernel& kernel) {
    for (int i = 0; i < std::ssize(kernel.coefficients); ++i)
      polynomial.at(i / kernel.support).at(i % kernel.support) = kernel.coefficients[i];
  }
};

}  // namespace feedhorn::facet
#endif

HWY_BEFORE_NAMESPACE();
namespace feedhorn::HWY_NAMESPACE {
namespace {

using facet::Batch;
using facet::kBatch;
using facet::kTapLanes;
using Doubles = hn::ScalableTag<double>;
using Vector = hn::Vec<Doubles>;
constexpr int kLanes = hn::MaxLanes(Doubles());

/// The first cell of the footprint, and the argument of the taps.
HWY_INLINE Vector place(const facet::Raster& raster, Vector turns, Vector& t) {
  const Doubles d;
  const Vector cells = hn::Set(d, raster.cells);
  const Vector position =
      hn::MulAdd(hn::Sub(turns, hn::Floor(turns)), cells, hn::Set(d, raster.kernel.first_offset));
  const Vector cell = hn::Floor(position);
  t = hn::MulSub(hn::Sub(position, cell), hn::Set(d, 2), hn::Set(d, 1));
  return hn::Add(cell, hn::IfThenElseZero(hn::Lt(cell, hn::Zero(d)), cells));
}

}  // namespace

void spread_batch(const facet::Raster& raster, const facet::TapTable& table, const Batch& batch,
                  int count, const facet::Frame& frame, double pixel, double* grid, int planes) {
  const Doubles d;
  const int support = raster.kernel.support;
  alignas(64) std::array<double, kBatch> real;
  alignas(64) std::array<double, kBatch> imaginary;
  alignas(64) std::array<double, kBatch> cells;
  alignas(64) std::array<double, kBatch> fraction_u;
  alignas(64) std::array<std::array<double, kBatch>, kTapLanes> taps_v;
  for (int i = 0; i < count; i += kLanes) {
    const Vector u = hn::Load(d, &batch.u[i]);
    const Vector v = hn::Load(d, &batch.v[i]);
    const Vector w = hn::Load(d, &batch.w[i]);
    Vector cosine;
    Vector sine;
    phasor(d,
           hn::MulAdd(u, hn::Set(d, frame.l),
                      hn::MulAdd(v, hn::Set(d, frame.m), hn::Mul(w, hn::Set(d, frame.z)))),
           cosine, sine);
    const Vector re = hn::Load(d, &batch.real[i]);
    const Vector im = hn::Load(d, &batch.imaginary[i]);
    hn::Store(hn::MulAdd(re, cosine, hn::Mul(im, sine)), d, &real[i]);
    hn::Store(hn::NegMulAdd(re, sine, hn::Mul(im, cosine)), d, &imaginary[i]);
    Vector t;
    const Vector scale = hn::Set(d, pixel);
    const Vector cell_u =
        place(raster, hn::Mul(hn::MulSub(w, hn::Set(d, frame.tilt_l), u), scale), t);
    hn::Store(t, d, &fraction_u[i]);
    const Vector cell_v =
        place(raster, hn::Mul(hn::NegMulAdd(w, hn::Set(d, frame.tilt_m), v), scale), t);
    hn::Store(hn::MulAdd(cell_v, hn::Set(d, raster.pitch()), cell_u), d, &cells[i]);
    for (int j = 0; j < support; ++j) {
      Vector tap = hn::Set(d, table.polynomial[0][j]);
      for (int power = 1; power <= raster.kernel.degree; ++power)
        tap = hn::MulAdd(tap, t, hn::Set(d, table.polynomial[power][j]));
      hn::Store(tap, d, &taps_v[j][i]);
    }
  }

  const int64_t plane_cells = raster.plane_cells();
  const int64_t pitch = raster.pitch();
  for (int lane = 0; lane < support; lane += kLanes) {
    Vector rows[kBatch][3];
    for (int i = 0; i < count; ++i) {
      const Vector t = hn::Set(d, fraction_u[i]);
      Vector taps = hn::Load(d, &table.polynomial[0][lane]);
      for (int power = 1; power <= raster.kernel.degree; ++power)
        taps = hn::MulAdd(taps, t, hn::Load(d, &table.polynomial[power][lane]));
      rows[i][0] = hn::Mul(taps, hn::Set(d, real[i]));
      rows[i][1] = hn::Mul(taps, hn::Set(d, imaginary[i]));
      rows[i][2] = hn::Mul(taps, hn::Set(d, batch.weight[i]));
    }
    // Neighbouring channels mostly share a cell, and are summed in registers.
    for (int first = 0, end = 0; first < count; first = end) {
      while (end < count && cells[end] == cells[first]) ++end;
      double* row = grid + static_cast<int64_t>(cells[first]) + lane;
      for (int j = 0; j < support; ++j, row += pitch) {
        Vector sums[3] = {hn::LoadU(d, row), hn::LoadU(d, row + plane_cells),
                          planes == 3 ? hn::LoadU(d, row + 2 * plane_cells) : hn::Zero(d)};
        for (int i = first; i < end; ++i) {
          const Vector tap = hn::Set(d, taps_v[j][i]);
          sums[0] = hn::MulAdd(rows[i][0], tap, sums[0]);
          sums[1] = hn::MulAdd(rows[i][1], tap, sums[1]);
          sums[2] = hn::MulAdd(rows[i][2], tap, sums[2]);
        }
        hn::StoreU(sums[0], d, row);
        hn::StoreU(sums[1], d, row + plane_cells);
        if (planes == 3) hn::StoreU(sums[2], d, row + 2 * plane_cells);
      }
    }
  }
}

}  // namespace feedhorn::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace feedhorn {
namespace {

HWY_EXPORT(spread_batch);

template <class Data>
void spread_rows(const facet::Raster& raster, const facet::Spreading& job, facet::Segment segment,
                 Share rows, const facet::Frame& frame, double* grid) {
  const facet::TapTable table(raster.kernel);
  const auto* values = static_cast<const std::complex<Data>*>(job.visibilities);
  facet::Batch batch{};
  int count = 0;
  const auto flush = [&] {
    HWY_DYNAMIC_DISPATCH(spread_batch)
    (raster, table, batch, std::exchange(count, 0), frame, job.pixel, grid, job.grids.planes);
  };
  for (int64_t row = rows.first; row < rows.end(); ++row) {
    const double u = job.block.uvw[3 * row] / units::kLightSpeed;
    const double v = job.block.uvw[3 * row + 1] / units::kLightSpeed;
    const double w = job.block.uvw[3 * row + 2] / units::kLightSpeed;
    if (!std::isfinite(u + v + w)) continue;
    for (int channel = segment.first; channel < segment.first + segment.count; ++channel) {
      const int64_t at = row * job.block.channels + channel;
      const double weight = static_cast<const Data*>(job.block.weights)[at];
      const double frequency = job.block.frequencies[channel];
      if (!(weight > 0) || !std::isfinite(frequency)) continue;
      const std::complex<double> value = values == nullptr ? Data{1} : values[at];
      batch.u[count] = u * frequency;
      batch.v[count] = v * frequency;
      batch.w[count] = w * frequency;
      batch.real[count] = weight * value.real();
      batch.imaginary[count] = weight * value.imag();
      batch.weight[count] = weight;
      if (++count == facet::kBatch) flush();
    }
  }
  flush();
}

}  // namespace

int facet::grid_copies(const Context& context, int64_t facets) {
  return static_cast<int>(std::clamp<int64_t>(context.host.threads() / facets, 1, 4));
}

void facet::spread(const Context& context, const Raster& raster, const Spreading& job,
                   const std::vector<Segment>& segments) {
  const Grids& grids = job.grids;
  for (const Segment& segment : segments) {
    parallel_jobs(context.host.threads(), grids.facets * grids.copies, [&](int64_t task, int) {
      const int64_t facet = task / grids.copies;
      const auto copy = static_cast<int>(task % grids.copies);
      (job.data_bits == 32 ? spread_rows<float>
                           : spread_rows<double>)(raster, job, segment,
                                                  Share::of(job.block.rows, copy, grids.copies),
                                                  job.frames[facet],
                                                  grids.of(copy, segment.layer, facet));
    });
  }
}

}  // namespace feedhorn
#endif
