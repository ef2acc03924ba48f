// Runs the stage on a simulated source of 1 Jy at the phase centre, where every sample is 1.
#include <complex>
#include <cstdio>

#include "feedhorn/run.h"

constexpr const char* kRecipe = R"({"feedhorn": 1, "stages": [
  {"plugin": "simulate-visibilities", "duration": "2min"},
  {"id": "tested", "plugin": "template-name", "gain": 2.5}]})";

int main() {
  fh_run* run = fh_run_open(kRecipe);
  fh_run_keep(run, "tested");
  if (fh_run_execute(run, 0) != 0) std::puts(fh_run_error(run));
  const fh_array* values = fh_run_array(run, "tested", 0, "values");
  bool passed = values != nullptr;
  for (int64_t i = 0; passed && i < values->shape[0] * values->shape[1]; ++i) {
    const auto value = static_cast<const std::complex<float>*>(values->data)[i];
    passed = std::abs(value - 2.5F) < 1e-5F;
    if (!passed) std::printf("expected 2.5, found %g%+gi\n", value.real(), value.imag());
  }
  fh_run_close(run);
  return passed ? 0 : 1;
}
