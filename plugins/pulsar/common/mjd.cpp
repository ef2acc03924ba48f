#include "pulsar/common/mjd.hpp"

#include <fmt/core.h>

#include "common/sky_text.hpp"
#include "pulsar/common/text.hpp"

namespace feedhorn::pulsar {

std::optional<Mjd> Mjd::parse(std::string_view text) {
  const std::optional<SplitNumber> days = parse_split(text);
  if (!days || days->whole < 0 || days->whole > kLastDay) return std::nullopt;
  return Mjd{days->whole} + days->fraction * units::kDay;
}

std::string Mjd::text() const {
  const std::string fraction = fmt::format("{:.15f}", seconds / units::kDay);
  return fmt::format("{}{}", day + (fraction.starts_with('1') ? 1 : 0), fraction.substr(1));
}

std::string Mjd::date() const { return iso_time(*this - Mjd{}); }

}  // namespace feedhorn::pulsar
