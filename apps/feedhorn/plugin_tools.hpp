// The commands for people who write plugins.
#pragma once

#include <string>
#include <vector>

namespace feedhorn::app {

/// Copies the template of this kind into the folder, under the folder's name.
void new_plugin(const std::string& folder, const std::string& kind);

/// `choices` are those of --use. Returns the exit status.
int test_plugin(const std::string& name, const std::vector<std::string>& choices);

}  // namespace feedhorn::app
