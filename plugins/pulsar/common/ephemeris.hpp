// Par files, through tempo2.
#pragma once

#include <string>

#include "pulsar/common/observation.hpp"
#include "pulsar/common/phase_model.hpp"

namespace feedhorn::pulsar {

/// The first word after the key, or "". A par file may have 1 MiB.
std::string word_of_par(const std::string& path, std::string_view key);
/// Zero if the file gives none.
double dm_of_par(const std::string& path);

/// Runs tempo2 for polycos at the observation's site and centre frequency. A stream of unknown
/// length gets 12 hours.
PhaseModel model_of_par(const std::string& path, const Observation& observation);

}  // namespace feedhorn::pulsar
