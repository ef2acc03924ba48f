// Par files, through tempo2.
#pragma once

#include <string>

#include "pulsar/common/observation.hpp"
#include "pulsar/common/predictor.hpp"

namespace feedhorn::pulsar {

/// Zero if the file gives none. A par file may have 1 MiB.
double dm_of_par(const std::string& path);

/// Runs tempo2 for polycos at the observation's site and centre frequency. A stream of unknown
/// length gets 12 hours.
Predictor predictor_of_par(const std::string& path, const Observation& observation);

}  // namespace feedhorn::pulsar
