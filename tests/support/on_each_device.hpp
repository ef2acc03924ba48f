// A fixture that runs a test on the CPU and on the GPU.
#pragma once

#include <gtest/gtest.h>

#include <cstdlib>
#include <memory>
#include <string>

#include "embedded_host.hpp"
#include "feedhorn/device.hpp"

namespace feedhorn::test {

/// Without a GPU the CUDA tests skip, unless FEEDHORN_REQUIRE_GPU is set.
class OnEachDevice : public testing::TestWithParam<const char*> {
 protected:
  void SetUp() override {
    try {
      start();
    } catch (const std::exception& error) {
      if (GetParam() == std::string("cpu") || std::getenv("FEEDHORN_REQUIRE_GPU") != nullptr) throw;
      GTEST_SKIP() << error.what();
    }
  }

  /// Ends the previous host. `use` is what a recipe would say under that key.
  Host start(Value use = Value::map(), const Value& memory = {}, int threads = 3) {
    use.set("device", Value::map({{"plugin", GetParam()}, {"memory", memory}}));
    embedded_.reset();
    embedded_ =
        std::make_unique<core::EmbeddedHost>(core::json_text(ValueView(use).get()), threads);
    return host();
  }

  Host host() const { return Host(embedded_->get()); }
  Device device() const { return host().service<Device>(); }

 private:
  std::unique_ptr<core::EmbeddedHost> embedded_;
};

}  // namespace feedhorn::test

#define FEEDHORN_ON_EACH_DEVICE(Suite)                              \
  INSTANTIATE_TEST_SUITE_P(, Suite, testing::Values("cpu", "cuda"), \
                           [](const auto& info) { return std::string(info.param); })
