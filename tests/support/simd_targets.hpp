#pragma once

#include <gtest/gtest.h>
#include <hwy/targets.h>

namespace feedhorn::test {

/// Runs a check with each instruction set that this processor has.
template <class Check>
void on_each_simd_target(const Check& check) {
  for (int64_t left = hwy::SupportedTargets() & HWY_TARGETS; left != 0; left &= left - 1) {
    SCOPED_TRACE(hwy::TargetName(left & -left));
    hwy::SetSupportedTargetsForTest(left & -left);
    check();
  }
  hwy::SetSupportedTargetsForTest(0);
}

}  // namespace feedhorn::test
