// Applies the reader's selection to its files.
#pragma once

#include <string>
#include <vector>

#include "feedhorn/visibility_file.hpp"
#include "stokes.hpp"

namespace feedhorn {

/// One window of one file.
struct InputWindow {
  VisibilityFile file;
  int64_t position;  ///< in the file's list
  int64_t rows;      ///< of this rank
  SampleFilter filter;
  std::vector<StokesFormula> formulas;
};

struct Inputs {
  std::vector<InputWindow> windows;
  Value header;
};

Inputs open_inputs(Host host, const Value& parameters);

}  // namespace feedhorn
