// The results of `feedhorn compare`, and the forms in which they are shown.
#pragma once

#include <string>

#include "json.hpp"

namespace feedhorn::app {

/// `comparison` is what goes into the JSON file; docs/clusters.md lists its keys.
std::string comparison_table(const core::Json& comparison);
std::string comparison_page(const core::Json& comparison);

}  // namespace feedhorn::app
