#include "feedhorn/fft.hpp"

#include "conformance.hpp"
#include "feedhorn/units.hpp"
#include "support/numbers.hpp"
#include "support/on_each_device.hpp"

namespace feedhorn::test {
namespace {

class Ffts : public OnEachDevice {};
FEEDHORN_ON_EACH_DEVICE(Ffts);

TEST_P(Ffts, Conform) {
  for (const auto& check : conformance::fft_checks())
    EXPECT_EQ(check.run(host()), "") << check.name;
}

// Too large for the conformance suite's plain sums, so each plane holds one impulse.
TEST_P(Ffts, LargePlanesOfEveryKind) {
  constexpr int64_t kHeight = 512;
  constexpr int64_t kWidth = 525;
  const auto run = [&]<class To, class From>(int32_t kind, const std::vector<From>& input,
                                             int64_t count, To) {
    fh_fft_spec spec = Fft::lines(kind, 64, kHeight, 2);
    spec.rank = 2;
    spec.shape[1] = kWidth;
    const auto fft = host().service<Fft>();
    const Array<To> output = device().array<To>(count);
    fft.execute(fft.plan(spec), device().array_of(input).data(), output.data());
    return device().download(output.data(), count);
  };
  const auto waves = [](int64_t width, double sign) {
    std::vector<Complex> values;
    for (int64_t row = 0; row < 2 * kHeight; ++row) {
      for (int64_t x = 0; x < width; ++x) {
        const double turns = 3.0 * static_cast<double>(row) / kHeight +
                             (row < kHeight ? 7.0 : 11.0) * static_cast<double>(x) / kWidth;
        values.push_back(std::polar(1.0, sign * units::kTurn * turns));
      }
    }
    return values;
  };
  std::vector<double> impulses(2 * kHeight * kWidth);
  impulses[3 * kWidth + 7] = impulses[(kHeight + 3) * kWidth + 11] = 1;
  const std::vector<Complex> as_complex(impulses.begin(), impulses.end());
  const std::vector<Complex> half = waves(kWidth / 2 + 1, -1);
  const int64_t all = std::ssize(impulses);
  EXPECT_LE(relative_error(run(FH_FFT_FORWARD, as_complex, all, Complex()), waves(kWidth, -1)),
            1e-13);
  EXPECT_LE(relative_error(run(FH_FFT_BACKWARD, as_complex, all, Complex()), waves(kWidth, 1)),
            1e-13);
  EXPECT_LE(
      relative_error(run(FH_FFT_REAL_TO_COMPLEX, impulses, std::ssize(half), Complex()), half),
      1e-13);
  std::vector<double> back = run(FH_FFT_COMPLEX_TO_REAL, half, all, 0.0);
  for (double& value : back) value /= kHeight * kWidth;
  EXPECT_LE(relative_error(back, impulses), 1e-13);
}

TEST_P(Ffts, MisuseIsAnErrorAndNoCrash) {
  const auto fft = host().service<Fft>();
  EXPECT_THROW(fft.plan(Fft::lines(FH_FFT_FORWARD, 16, 8, 1)), Error);
  EXPECT_THROW(fft.plan(Fft::lines(FH_FFT_FORWARD, 32, 0, 1)), Error);
  const Array<std::complex<float>> values = device().array<std::complex<float>>(32);
  const Fft::Plan plan = fft.plan(Fft::lines(FH_FFT_FORWARD, 32, 8, 1));
  EXPECT_THROW(fft.execute(plan, values.data(), values.data()), Error);
  EXPECT_THROW(fft.execute(plan, values.data(), values.data() + 9), Error);
}

}  // namespace
}  // namespace feedhorn::test
