// Each thread takes one block of one channel from codes to result, while it is in the cache.
#include "pulsar/kernels/convolver.hpp"

#include <hwy/cache_control.h>
#include <bit>
#include <cmath>

#include "common/parallel.hpp"
#include "feedhorn/fft.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "pulsar/kernels/cpu/convolver.cpp"
#include <hwy/foreach_target.h>

#include "common/simd_math-inl.hpp"
#include "pulsar/kernels/cpu/passes-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace feedhorn::pulsar::HWY_NAMESPACE {

/// Of the signed bins first, first + step, ...; in whole vectors.
void fill_chirp(const Chirp chirp, double centre, int64_t first, int64_t step, int64_t count,
                Complex* to) {
  const Floats d;
  const hn::ScalableTag<double> wide;
  for (int64_t done = 0; done < count; done += kLanes) {
    std::array<double, kLanes> turns;
    const auto base = static_cast<double>(first + done * step);
    const auto spacing = static_cast<double>(step);
    for (int i = 0; i < kLanes; ++i) turns[i] = chirp.turns(centre, base + i * spacing);
    std::array<float, kLanes> fractions;
    for (size_t i = 0; i < kLanes; i += hn::Lanes(wide)) {
      const auto whole = hn::LoadU(wide, &turns[i]);
      feedhorn::HWY_NAMESPACE::store_as(hn::Sub(whole, hn::Round(whole)), &fractions[i]);
    }
    hn::Vec<Floats> cosine;
    hn::Vec<Floats> sine;
    feedhorn::HWY_NAMESPACE::phasor(d, hn::LoadU(d, fractions.data()), cosine, sine);
    const auto gain = hn::Set(d, chirp.gain);
    hn::StoreInterleaved2(hn::Mul(cosine, gain), hn::Mul(sine, gain), d, &to[done].real);
  }
}

/// In whole vectors. The chirp comes from far away, so its next `count` values are called for.
void multiply(const Complex* a, const Complex* b, int64_t count, Complex* to) {
  const Floats d;
  const auto signs = hn::OddEven(hn::Set(d, 1), hn::Set(d, -1));
  for (int64_t i = 0; i < count; i += kLanes / 2) {
    __builtin_prefetch(b + i + count, 0, 2);
    const auto x = hn::LoadU(d, &a[i].real);
    const auto y = hn::LoadU(d, &b[i].real);
    const auto crossed = hn::Mul(hn::Mul(hn::Reverse2(d, x), hn::DupOdd(y)), signs);
    hn::StoreU(hn::MulAdd(x, hn::DupEven(y), crossed), d, &to[i].real);
  }
}

/// A copy that passes by the cache, which saves reading what it overwrites.
void stream_out(const Complex* from, int64_t count, Complex* to) {
  constexpr int64_t kLine = 8;
  const Floats d;
  int64_t i = 0;
  for (; i < count && reinterpret_cast<uintptr_t>(to + i) % (kLine * sizeof(Complex)) != 0; ++i)
    to[i] = from[i];
  for (; i + kLine <= count; i += kLanes / 2)
    hn::Stream(hn::LoadU(d, &from[i].real), d, &to[i].real);
  for (; i < count; ++i) to[i] = from[i];
  hwy::FlushStream();
}

}  // namespace feedhorn::pulsar::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace feedhorn::pulsar {
namespace {

HWY_EXPORT(decode_series);
HWY_EXPORT(fill_chirp);
HWY_EXPORT(multiply);
HWY_EXPORT(outer_pass);
HWY_EXPORT(stream_out);

/// Transforms this long stay in the first-level cache, where they run at twice the speed.
constexpr int64_t kLeaf = 1024;
/// Leaves in one call of the backend.
constexpr int64_t kGroup = 2;

struct OuterPass {
  int radix;
  int64_t length;  ///< of each part
  Array<Complex> roots;
};

/// Convolution needs no ordered spectrum, so a block is split into leaves for the FFT backend, and
/// its chirp is stored in their order. Channels that are split or shifted do need the order.
std::vector<OuterPass> outer_passes(const Device& device, const BlockShape& shape) {
  std::vector<OuterPass> passes;
  if (shape.split > 1 || !shape.centred) return passes;
  for (int64_t whole = shape.length; whole > kLeaf; whole = passes.back().length) {
    const int octaves = std::countr_zero<uint64_t>(whole / kLeaf);
    const int radix = 1 << divide_up(octaves, divide_up(octaves, 3));
    const int64_t length = whole / radix;
    const Array<Complex> roots = device.array<Complex>(length);
    for (int64_t k = 0; k < length; ++k) {
      const double angle = -units::kTurn * static_cast<double>(k) / static_cast<double>(whole);
      roots[k] = {static_cast<float>(std::cos(angle)), static_cast<float>(std::sin(angle))};
    }
    passes.push_back({radix, length, roots});
  }
  return passes;
}

class CpuConvolver : public Convolver {
 public:
  CpuConvolver(const Context& context, const Convolution& convolution)
      : it_(convolution),
        shape_(it_.shape),
        passes_(outer_passes(context.device, shape_)),
        fft_(context.host.service<Fft>()),
        chirps_(context.device.array<Complex>(it_.channels() * shape_.points())),
        work_(context.device.array<Complex>(it_.workers * 2 * work_length())) {
    const int64_t leaf = passes_.empty() ? shape_.length : passes_.back().length;
    const int64_t leaves = shape_.length / leaf;
    parallel_jobs(context.host.threads(), leaves * std::ssize(it_.centres),
                  [&](int64_t job, int /*thread*/) {
                    for (int64_t half = 0; half < 2; ++half) {
                      HWY_DYNAMIC_DISPATCH(fill_chirp)
                      (it_.chirp, it_.centres[job / leaves],
                       first_bin(job % leaves * leaf) - half * shape_.length / 2, leaves, leaf / 2,
                       &chirps_[job * leaf + half * leaf / 2]);
                    }
                  });
    forward_ = plan(shape_.parts == 2 ? FH_FFT_FORWARD : FH_FFT_REAL_TO_COMPLEX,
                    leaf * shape_.ratio(), passes_.empty() ? 1 : kGroup);
    backward_ = plan(FH_FFT_BACKWARD, leaf, passes_.empty() ? shape_.split : kGroup);
  }

  void run(std::span<const Voltages> input, int64_t first, int64_t count, Complex* to) override {
    const int64_t blocks = divide_up(count, shape_.kept());
    const int64_t lines = it_.channels() * blocks * it_.polarisations;
    // A thread that takes both polarisations reads the codes and the chirp only once.
    const int64_t grain = lines >= 4 * it_.workers ? it_.polarisations : 1;
    parallel_ranges(it_.workers, lines, grain, [&](int64_t begin, int64_t end, int thread) {
      Complex* series = &work_[2 * thread * work_length()];
      Complex* spectrum = series + work_length();
      for (int64_t line = begin; line < end; ++line) {
        const auto polarisation = static_cast<int>(line % it_.polarisations);
        const int64_t done = line / it_.polarisations % blocks * shape_.kept();
        const int64_t channel = line / it_.polarisations / blocks;
        gather(input, channel, polarisation, (first + done) * shape_.ratio(), &series->real);
        const Complex* chirp = &chirps_[channel * shape_.points()];
        const Complex* result = passes_.empty() ? filter_whole(chirp, series, spectrum)
                                                : filter_in_parts(0, chirp, series, spectrum);
        for (int64_t part = 0; part < shape_.split; ++part) {
          const int64_t output = (channel * shape_.split + part) * it_.polarisations + polarisation;
          HWY_DYNAMIC_DISPATCH(stream_out)(result + part * shape_.length + shape_.head,
                                           std::min(shape_.kept(), count - done),
                                           to + output * count + done);
        }
      }
    });
  }

 private:
  /// A real transform has one more bin; the odd size also spreads the arrays over the cache.
  int64_t work_length() const { return shape_.points() + 40; }

  Fft::Plan plan(int32_t kind, int64_t length, int64_t batch) const {
    fh_fft_spec spec = Fft::lines(kind, 32, length, batch);
    spec.concurrent = 1;
    spec.executions = it_.blocks * it_.channels() * it_.polarisations *
                      std::max<int64_t>(1, shape_.points() / (length * batch));
    return fft_.plan(spec);
  }

  void gather(std::span<const Voltages> input, int64_t channel, int polarisation, int64_t first,
              float* to) const {
    const int64_t end = first + shape_.length * shape_.ratio();
    int64_t at = first;
    auto packet =
        std::ranges::partition_point(input, [&](const Voltages& it) { return it.end() <= first; });
    for (; packet != input.end() && at < end; ++packet) {
      const Share times{at - packet->first_sample, std::min(end, packet->end()) - at};
      HWY_DYNAMIC_DISPATCH(decode_series)
      (*packet, channel, polarisation, times, to + (at - first) * shape_.parts);
      at += times.count;
    }
    std::fill(to + (at - first) * shape_.parts, to + (end - first) * shape_.parts, 0.0F);
  }

  /// Of the leaf at this position.
  int64_t first_bin(int64_t position) const {
    int64_t bin = 0;
    int64_t step = 1;
    for (const OuterPass& pass : passes_) {
      bin += position / pass.length % pass.radix * step;
      step *= pass.radix;
    }
    return bin;
  }

  /// Depth first, so that each part is finished while it is in the cache.
  Complex* filter_in_parts(size_t level, const Complex* chirp, Complex* series,
                           Complex* scratch) const {
    const OuterPass& pass = passes_[level];
    const bool last = level + 1 == passes_.size();
    const int64_t step = pass.length * (last ? kGroup : 1);
    HWY_DYNAMIC_DISPATCH(outer_pass)(false, pass.radix, series, pass.length, pass.roots.data());
    for (int64_t at = 0; at < pass.radix * pass.length; at += step) {
      if (last) {
        fft_.execute(forward_, series + at, scratch);
        HWY_DYNAMIC_DISPATCH(multiply)(scratch, chirp + at, step, scratch);
        fft_.execute(backward_, scratch, series + at);
      } else {
        filter_in_parts(level + 1, chirp + at, series + at, scratch);
      }
    }
    HWY_DYNAMIC_DISPATCH(outer_pass)(true, pass.radix, series, pass.length, pass.roots.data());
    return series;
  }

  Complex* filter_whole(const Complex* chirp, Complex* series, Complex* spectrum) const {
    fft_.execute(forward_, series, spectrum);
    const int64_t half = shape_.length / 2;
    for (int64_t at = 0; at < shape_.points(); at += half) {
      HWY_DYNAMIC_DISPATCH(multiply)
      (spectrum + shape_.source_bin(at / shape_.length, at % shape_.length), chirp + at, half,
       series + at);
    }
    fft_.execute(backward_, series, spectrum);
    return spectrum;
  }

  Convolution it_;
  BlockShape shape_;
  std::vector<OuterPass> passes_;
  Fft fft_;
  Array<Complex> chirps_, work_;
  Fft::Plan forward_, backward_;
};

}  // namespace

std::unique_ptr<Convolver> make_convolver(const Context& context, const Convolution& convolution) {
  return std::make_unique<CpuConvolver>(context, convolution);
}

}  // namespace feedhorn::pulsar
#endif
