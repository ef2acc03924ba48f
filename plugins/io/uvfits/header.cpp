#include "header.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "feedhorn/error.hpp"

namespace feedhorn::uvfits {
namespace {

constexpr int64_t kMostParameters = 999;
constexpr int64_t kMostChannels = int64_t{1} << 20;
constexpr int64_t kMostValuesInGroup = int64_t{1} << 28;

int64_t count_card(const FitsFile& file, const std::string& key) {
  return static_cast<int64_t>(std::clamp(file.number(key).value_or(0), 0.0, 1e15));
}

std::string without_projection(const std::string& name) { return name.substr(0, name.find('-')); }

std::string frame_of(const FitsFile& file) {
  const std::string system = file.text("RADESYS").value_or("");
  if (system == "ICRS" || system == "icrs") return "ICRS";
  const std::string equinox = file.text("EQUINOX").value_or(file.text("EPOCH").value_or(""));
  const double year = file.number("EQUINOX").value_or(file.number("EPOCH").value_or(0));
  return year == 1950 || equinox == "B1950" ? "B1950" : "J2000";
}

}  // namespace

Header::Header(const FitsFile& file)
    : groups(count_card(file, "GCOUNT")),
      parameter_count(count_card(file, "PCOUNT")),
      source(file.text("OBJECT").value_or("")),
      telescope(file.text("TELESCOP").value_or("")),
      observer(file.text("OBSERVER").value_or("")),
      frame(frame_of(file)) {
  if (file.text("GROUPS") != "T" || file.number("NAXIS1") != 0) {
    throw Unavailable("it has no random groups");
  }

  for (int64_t i = 2; i <= count_card(file, "NAXIS"); ++i) {
    const auto number = [&](const char* key, double fallback) {
      return file.number(fmt::format("{}{}", key, i)).value_or(fallback);
    };
    const Axis axis{count_card(file, fmt::format("NAXIS{}", i)), group_values, number("CRVAL", 0),
                    number("CDELT", 1), number("CRPIX", 1)};
    std::string name = without_projection(file.text(fmt::format("CTYPE{}", i)).value_or(""));
    if (name.empty() || name == "BAND") name = "IF";
    const bool indexed = name == "COMPLEX" || name == "STOKES" || name == "FREQ" || name == "IF";
    if (axis.length < 1 || axis.length > kMostValuesInGroup / group_values) {
      oddity_ = fmt::format("axis {} is empty, or a group has more than 2^28 values", name);
      break;
    }
    if (axis.length > 1 && (!indexed || this->axis(name).length > 1)) {
      oddity_ = fmt::format("axis {} ({}) has {} elements", i, name, axis.length);
    }
    if (this->axis(name).length == 1) axes_[name] = axis;
    group_values *= axis.length;
  }
  if (parameter_count > kMostParameters) oddity_ = "it has more than 999 random parameters";
  for (int64_t i = 1; i <= std::min(parameter_count, kMostParameters); ++i) {
    const std::string name = file.text(fmt::format("PTYPE{}", i)).value_or("");
    ncp_coordinates = ncp_coordinates || name.ends_with("NCP");
    parameters_[without_projection(name)].add_term(
        i - 1, file.number(fmt::format("PSCAL{}", i)).value_or(1),
        file.number(fmt::format("PZERO{}", i)).value_or(0));
  }
}

RandomParameter Header::parameter(const std::string& name) const {
  return parameters_.contains(name) ? parameters_.at(name) : RandomParameter{};
}

std::vector<std::string> Header::correlations() const {
  constexpr std::array kByCode{"YX", "XY", "YY", "XX", "LR", "RL", "LL",
                               "RR", "?",  "I",  "Q",  "U",  "V"};
  const Axis stokes = axis("STOKES");
  std::vector<std::string> names;
  for (int64_t i = 0; i < std::min<int64_t>(stokes.length, kByCode.size()); ++i) {
    const double code = std::round(stokes.at(i));
    names.emplace_back(code >= -8 && code <= 4 ? kByCode.at(static_cast<size_t>(code + 8)) : "?");
  }
  return names;
}

std::string Header::obstacle() const {
  if (!oddity_.empty()) return oddity_;
  for (const char* name : {"COMPLEX", "STOKES", "FREQ", "RA", "DEC"}) {
    if (!has_axis(name)) return fmt::format("it has no {} axis", name);
  }
  for (const char* name : {"UU", "VV", "WW"}) {
    if (!parameter(name)) return fmt::format("it has no random parameter {}", name);
  }
  if (!parameter("BASELINE") && !(parameter("ANTENNA1") && parameter("ANTENNA2"))) {
    return "it has neither BASELINE nor ANTENNA1 and ANTENNA2";
  }
  if (axis("FREQ").length * axis("IF").length > kMostChannels)
    return "its IFs have more than 2^20 channels in all";
  if (axis("COMPLEX").length < 2) return "its COMPLEX axis has no imaginary part";
  return axis("STOKES").length > 4 ? "its STOKES axis has more than four elements" : "";
}

}  // namespace feedhorn::uvfits
