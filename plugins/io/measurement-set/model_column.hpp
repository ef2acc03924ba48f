// Writing a model's column with casacore. Its source is C++17: see tables.hpp.
#pragma once

#include <complex>
#include <cstdint>
#include <functional>
#include <string>

#include "tables.hpp"

namespace feedhorn::ms {

void check_model_column(const Table& main, const std::string& column);
/// Locks the set, adds the column if it is missing, and lets `write` fill it.
void update_column(const std::string& path, const std::string& column,
                   const std::function<void(Table&)>& write);
/// `stokes_i` is [row][channel].
void write_model(Table& main, const std::string& column, const Window& window, int64_t first_row,
                 int64_t rows, const std::complex<double>* stokes_i);

}  // namespace feedhorn::ms
