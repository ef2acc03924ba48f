#pragma once

#include <casacore/tables/Tables/RefRows.h>

#include <cstdint>
#include <vector>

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

}  // namespace feedhorn::ms
