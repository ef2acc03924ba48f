#include "feedhorn/fft.hpp"

#include <random>

#include "common/portable.hpp"
#include "feedhorn/units.hpp"
#include "support/numbers.hpp"
#include "support/on_each_device.hpp"

namespace feedhorn::test {
namespace {

/// The definition, for one packed transform.
std::vector<Complex> plain_transform(const fh_fft_spec& spec, const std::vector<Complex>& input,
                                     double sign) {
  std::vector<Complex> output(input.size());
  for (int64_t k = 0; k < std::ssize(input); ++k) {
    for (int64_t n = 0; n < std::ssize(input); ++n) {
      double turns = 0;
      for (int64_t axis = spec.rank, rest_k = k, rest_n = n; axis-- > 0;
           rest_k /= spec.shape[axis], rest_n /= spec.shape[axis]) {
        const int64_t length = spec.shape[axis];
        turns += static_cast<double>(rest_k % length * (rest_n % length) % length) /
                 static_cast<double>(length);
      }
      output[k] += input[n] * std::polar(1.0, sign * units::kTurn * turns);
    }
  }
  return output;
}

std::vector<Complex> noise(int64_t count) {
  std::mt19937_64 engine(count);
  std::normal_distribution<float> normal;
  std::vector<Complex> values(count);
  for (Complex& value : values) value = Complex{normal(engine), normal(engine)};
  return values;
}

double tolerance(int bits) { return bits == 32 ? 1e-6 : 1e-14; }

class Ffts : public OnEachDevice {
 protected:
  template <class Out, class In>
  std::vector<Out> transform(const fh_fft_spec& spec, const std::vector<In>& input, int64_t count) {
    const auto fft = host().service<Fft>();
    const Array<In> from = device().array_of(input);
    const Array<Out> to = device().zeroed_array<Out>(count);
    void* target = spec.in_place != 0 ? static_cast<void*>(from.data()) : to.data();
    fft.execute(fft.plan(spec), from.data(), target);
    if (spec.in_place == 0 && spec.kind != FH_FFT_COMPLEX_TO_REAL) {
      EXPECT_EQ(device().download(from.data(), from.size()), input);
    }
    return device().download(static_cast<Out*>(target), count);
  }

  void expect_right(const fh_fft_spec& spec) {
    int64_t length = 1;
    for (int axis = 0; axis < spec.rank; ++axis) length *= spec.shape[axis];
    const int64_t from_step = spec.input_distance == 0 ? length : spec.input_distance;
    const int64_t to_step = spec.output_distance == 0 ? length : spec.output_distance;
    const int64_t count = spec.batch * std::max(from_step, to_step) +
                          length * std::max(spec.input_stride, spec.output_stride);
    const std::vector<Complex> input = noise(count);
    const std::vector<Complex> output = with_precision(spec.bits, [&]<class Real>(Real) {
      return converted<Complex>(
          transform<std::complex<Real>>(spec, converted<std::complex<Real>>(input), count));
    });
    for (int64_t b = 0; b < spec.batch; ++b) {
      std::vector<Complex> given(length);
      std::vector<Complex> found(length);
      for (int64_t i = 0; i < length; ++i) {
        given[i] = input[b * from_step + i * spec.input_stride];
        found[i] = output[b * to_step + i * spec.output_stride];
      }
      EXPECT_LE(
          relative_error(found, plain_transform(spec, given, spec.kind == FH_FFT_FORWARD ? -1 : 1)),
          tolerance(spec.bits));
    }
  }
};
FEEDHORN_ON_EACH_DEVICE(Ffts);

TEST_P(Ffts, ComplexTransformsMatchTheDefinition) {
  for (const int bits : {32, 64}) {
    for (const int kind : {FH_FFT_FORWARD, FH_FFT_BACKWARD}) {
      for (const int length : {2, 17, 60, 256}) expect_right(Fft::lines(kind, bits, length, 3));
      expect_right(
          {sizeof(fh_fft_spec), kind, bits, 2, {6, 10, 0}, 2, 1, 0, 1, 0, /*in_place=*/1, 0, 1});
      expect_right({sizeof(fh_fft_spec), kind, bits, 3, {3, 4, 5}, 1, 1, 0, 1, 0, 0, 0, 1});
      // Columns in, padded rows out.
      expect_right({sizeof(fh_fft_spec), kind, bits, 1, {24, 0, 0}, 4, 4, 1, 1, 30, 0, 0, 1});
    }
  }
}

TEST_P(Ffts, RealTransformsKeepHalfTheSpectrumAndReturn) {
  constexpr int64_t kLength = 30;
  constexpr int64_t kKept = kLength / 2 + 1;
  std::vector<double> signal;
  for (const Complex value : noise(2 * kLength)) signal.push_back(value.real());
  const fh_fft_spec forward = Fft::lines(FH_FFT_REAL_TO_COMPLEX, 64, kLength, 2);
  const std::vector<Complex> spectra = transform<Complex>(forward, signal, 2 * kKept);
  std::vector<Complex> right =
      plain_transform(forward, {signal.begin() + kLength, signal.end()}, -1);
  right.resize(kKept);
  EXPECT_LE(relative_error({spectra.begin() + kKept, spectra.end()}, right), 1e-14);

  const std::vector<double> back =
      transform<double>(Fft::lines(FH_FFT_COMPLEX_TO_REAL, 64, kLength, 2), spectra, 2 * kLength);
  for (double& value : signal) value *= kLength;
  EXPECT_LE(relative_error(back, signal), 1e-14);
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
