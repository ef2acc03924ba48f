#pragma once

#include <casacore/tables/Tables/ArrayColumn.h>
#include <casacore/tables/Tables/RefRows.h>

#include <algorithm>
#include <cstdint>
#include <string>
#include <vector>

#include "feedhorn/error.hpp"

namespace feedhorn::ms {

/// Stretches of neighbouring rows, which the storage managers move fastest.
inline casacore::RefRows as_slices(const uint64_t* rows, size_t count) {
  std::vector<casacore::rownr_t> slices;
  for (size_t first = 0, last = 0; first < count; first = ++last) {
    while (last + 1 < count && rows[last + 1] == rows[last] + 1) ++last;
    slices.insert(slices.end(), {rows[first], rows[last], 1});
  }
  return {casacore::Vector<casacore::rownr_t>(slices), /*isSliced=*/true};
}

/// Reads straight into `to`, unless the values must be converted.
template <class Stored, class Wanted>
void read_cells(const casacore::Table& table, const std::string& column,
                const casacore::RefRows& rows, const casacore::IPosition& shape, Wanted* to) {
  if constexpr (std::is_same_v<Stored, Wanted>) {
    casacore::Array<Stored> cells(shape, to, casacore::SHARE);
    casacore::ArrayColumn<Stored>(table, column).getColumnCells(rows, cells);
  } else {
    const casacore::Array<Stored> cells =
        casacore::ArrayColumn<Stored>(table, column).getColumnCells(rows);
    if (!cells.shape().isEqual(shape))
      throw BadInput("the cells of " + column + " have the wrong shape");
    std::copy_n(cells.data(), cells.size(), to);
  }
}

}  // namespace feedhorn::ms
