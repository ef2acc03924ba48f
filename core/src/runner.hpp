// Moves the data through a configured pipeline.
#pragma once

#include "pipeline.hpp"

namespace feedhorn::core {

/// Calls the stages in one fixed order, on this thread, until all have finished.
void run_pipeline(Session& session, const Pipeline& pipeline);

}  // namespace feedhorn::core
