// Numbers with units, as users write them.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace feedhorn::core {

/// The whole text as one finite number.
std::optional<double> parse_number(std::string_view text);

bool is_dimension(const std::string& name);

/// Such as "2arcsec" or "1.4 GHz", in the dimension's SI unit. Only zero and counts of
/// wavelengths may come without a unit.
double parse_quantity(const std::string& text, const std::string& dimension);

}  // namespace feedhorn::core
