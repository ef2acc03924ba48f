// Times the gridder service on an imaging case.
#pragma once

#include "feedhorn/host.hpp"
#include "imaging_case.hpp"

namespace feedhorn::bench {

/// Each gives times, phases and the error. A time runs from input in ordinary host memory to the
/// result in host memory; the resident time is that of one more call on the same plan.
Value time_gridding(Host host, const ImagingCase& data, int repeats);
Value time_degridding(Host host, const ImagingCase& data, int repeats);

}  // namespace feedhorn::bench
