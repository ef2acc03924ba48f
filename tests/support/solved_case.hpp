#pragma once

#include <gtest/gtest.h>

#include "support/operator_case.hpp"

namespace feedhorn::test {

/// A case with random input for both directions and the right answers.
struct Solved {
  template <std::same_as<OperatorCase> Case>
  explicit Solved(Case its_data) : data(std::move(its_data)) {}
  explicit Solved(const CaseShape& shape) : Solved(OperatorCase::random(shape)) {}

  void expect_within(Host host, double epsilon) const {
    EXPECT_LE(relative_error(data.grid(host, values), right_image), epsilon);
    EXPECT_LE(relative_error(data.degrid(host, image), right_values), epsilon);
  }

  OperatorCase data;
  std::vector<Complex> values = data.random_values(2);
  std::vector<double> image = data.random_image(3);
  std::vector<double> right_image = data.reference_image(values);
  std::vector<Complex> right_values = data.reference_values(image);
};

}  // namespace feedhorn::test
