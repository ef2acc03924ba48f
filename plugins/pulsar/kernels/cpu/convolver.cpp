// Each thread takes one block of one channel from codes to result, while it is in the cache.
#include "pulsar/kernels/convolver.hpp"

#include "common/parallel.hpp"
#include "feedhorn/fft.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "pulsar/kernels/cpu/convolver.cpp"
#include <hwy/foreach_target.h>

#include "common/simd_math-inl.hpp"
#include "pulsar/kernels/cpu/decode-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace feedhorn::pulsar::HWY_NAMESPACE {

/// Of the bins that are `first`, first + 1, ... as signed numbers; in whole vectors.
void fill_chirp(const Chirp chirp, double centre, int64_t first, int64_t count, Complex* to) {
  const Floats d;
  const hn::ScalableTag<double> wide;
  for (int64_t done = 0; done < count; done += kLanes) {
    std::array<double, kLanes> turns;
    const auto base = static_cast<double>(first + done);
    for (int i = 0; i < kLanes; ++i) turns[i] = chirp.turns(centre, base + i);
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

/// In whole vectors.
void multiply(const Complex* a, const Complex* b, int64_t count, Complex* to) {
  const Floats d;
  const auto signs = hn::OddEven(hn::Set(d, 1), hn::Set(d, -1));
  for (int64_t i = 0; i < count; i += kLanes / 2) {
    const auto x = hn::LoadU(d, &a[i].real);
    const auto y = hn::LoadU(d, &b[i].real);
    const auto crossed = hn::Mul(hn::Mul(hn::Reverse2(d, x), hn::DupOdd(y)), signs);
    hn::StoreU(hn::MulAdd(x, hn::DupEven(y), crossed), d, &to[i].real);
  }
}

}  // namespace feedhorn::pulsar::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace feedhorn::pulsar {
namespace {

HWY_EXPORT(decode_series);
HWY_EXPORT(fill_chirp);
HWY_EXPORT(multiply);

class CpuConvolver : public Convolver {
 public:
  CpuConvolver(const Context& context, const Convolution& convolution)
      : it_(convolution),
        shape_(it_.shape),
        fft_(context.host.service<Fft>()),
        chirps_(context.device.array<Complex>(it_.channels() * shape_.points())),
        work_(context.device.array<Complex>(it_.workers * 2 * work_length())) {
    const int64_t half = shape_.length / 2;
    parallel_jobs(
        context.host.threads(), 2 * std::ssize(it_.centres), [&](int64_t job, int /*thread*/) {
          HWY_DYNAMIC_DISPATCH(fill_chirp)
          (it_.chirp, it_.centres[job / 2], -(job % 2) * half, half, &chirps_[job * half]);
        });
    forward_ = plan(shape_.parts == 2 ? FH_FFT_FORWARD : FH_FFT_REAL_TO_COMPLEX,
                    shape_.length * shape_.ratio(), 1);
    backward_ = plan(FH_FFT_BACKWARD, shape_.length, shape_.split);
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
        filter(channel, series, spectrum);
        for (int64_t part = 0; part < shape_.split; ++part) {
          const int64_t output = (channel * shape_.split + part) * it_.polarisations + polarisation;
          std::copy_n(spectrum + part * shape_.length + shape_.head,
                      std::min(shape_.kept(), count - done), to + output * count + done);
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
    spec.executions = it_.blocks * it_.channels() * it_.polarisations;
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

  /// The result is left in `spectrum`.
  void filter(int64_t channel, Complex* series, Complex* spectrum) const {
    fft_.execute(forward_, series, spectrum);
    const int64_t half = shape_.length / 2;
    for (int64_t at = 0; at < shape_.points(); at += half) {
      HWY_DYNAMIC_DISPATCH(multiply)
      (spectrum + shape_.source_bin(at / shape_.length, at % shape_.length),
       &chirps_[channel * shape_.points() + at], half, series + at);
    }
    fft_.execute(backward_, series, spectrum);
  }

  Convolution it_;
  BlockShape shape_;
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
