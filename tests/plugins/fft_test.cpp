#include "feedhorn/fft.hpp"

#include "conformance.hpp"
#include "support/on_each_device.hpp"

namespace feedhorn::test {
namespace {

class Ffts : public OnEachDevice {};
FEEDHORN_ON_EACH_DEVICE(Ffts);

TEST_P(Ffts, Conform) {
  for (const auto& check : conformance::fft_checks())
    EXPECT_EQ(check.run(host()), "") << check.name;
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
