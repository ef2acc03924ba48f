// Sky models in WSClean's text format. docs/prediction.md describes it.
#pragma once

#include <string>
#include <vector>

#include "source.hpp"

namespace feedhorn::imaging {

struct SourceList {
  std::vector<Source> sources;
  std::vector<std::string> warnings;
};

/// `name` is what messages call the text. Directions are relative to `centre`.
SourceList parse_source_list(const std::string& text, const std::string& name, SkyPosition centre);

/// Reads a file, and passes on the warnings.
std::vector<Source> read_source_list(Host host, const std::string& path, SkyPosition centre);

std::string format_source_list(const std::vector<Source>& sources, SkyPosition centre,
                               double reference_frequency);

}  // namespace feedhorn::imaging
