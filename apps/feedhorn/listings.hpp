// The commands that print to standard output.
#pragma once

#include <string>

namespace feedhorn::core {
class Job;
}

namespace feedhorn::app {

/// All of them, or one in full.
void list_plugins(const std::string& name);
void list_recipes(const std::string& name);
void inspect_file(const std::string& path, bool as_json);
void describe_dry_run(core::Job& job);

}  // namespace feedhorn::app
