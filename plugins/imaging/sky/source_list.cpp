#include "imaging/sky/source_list.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <map>
#include <optional>
#include <span>
#include <string_view>

#include "common/sky_text.hpp"
#include "common/text.hpp"
#include "common/text_table.hpp"

namespace feedhorn::imaging {
namespace {

using Text = std::string_view;

/// Of the seconds of a position that is written.
constexpr int kDecimals = 9;

/// At separators outside brackets and quotes.
std::vector<Text> split(Text line, Text separators) {
  std::vector<Text> cells;
  char closer = 0;
  size_t start = 0;
  for (size_t at = 0; at <= line.size(); ++at) {
    const char c = at < line.size() ? line[at] : separators[0];
    if (closer != 0 && at < line.size()) {
      closer = c == closer ? '\0' : closer;
    } else if (separators.find(c) != Text::npos) {
      cells.push_back(trimmed(line.substr(start, at - start), " \t'\""));
      start = at + 1;
    } else if (c == '[' ||
               ((c == '"' || c == '\'') &&
                (trimmed(line.substr(start, at - start)).empty() || line[at - 1] == '='))) {
      closer = c == '[' ? ']' : c;
    }
  }
  return cells;
}

/// A number with deg or rad, or three parts. Those of a right ascension are hours, unless they are
/// written with d or with points.
std::optional<double> to_angle(Text given, bool is_ra) {
  const std::string lower = lower_case(given);
  Text text = lower;
  for (const auto& [unit, radians] : {std::pair("deg", units::kDegree), {"rad", 1.0}}) {
    if (!text.ends_with(unit)) continue;
    const auto value = parse_number(text.substr(0, text.size() - 3));
    return value ? std::optional(*value * radians) : std::nullopt;
  }
  const double sign = text.starts_with('-') ? -1 : 1;
  if (text.starts_with('-') || text.starts_with('+')) text.remove_prefix(1);
  if (text.ends_with('s')) text.remove_suffix(1);
  const size_t first = text.find_first_of(":.hd ");
  if (first == Text::npos) return std::nullopt;
  const size_t second = text.find(std::isalpha(text[first]) != 0 ? 'm' : text[first], first + 1);
  if (second == Text::npos) return std::nullopt;
  const double whole = parse_number(text.substr(0, first)).value_or(-1);
  const double minutes = parse_number(text.substr(first + 1, second - first - 1)).value_or(-1);
  const double seconds = parse_number(text.substr(second + 1)).value_or(-1);
  const bool hours = text[first] == 'h' || (is_ra && text[first] != '.' && text[first] != 'd');
  if (std::min({whole, minutes, seconds}) < 0 || minutes >= 60 || seconds > 60 ||
      whole > (hours ? 24 : 360))
    return std::nullopt;
  return sign * (whole + minutes / 60 + seconds / 3600) * (hours ? 15 : 1) * units::kDegree;
}

class Columns {
 public:
  /// From "Format = Name, Type, ..." or "# (Name, Type, ...) = format".
  static std::optional<Columns> of(Text line) {
    const std::string lower = lower_case(trimmed(line, " \t#"));
    Text names = lower;
    if (names.starts_with("format") && trimmed(names.substr(6)).starts_with('=')) {
      names = names.substr(names.find('=') + 1);
    } else if (names.starts_with('(') && names.ends_with("format") &&
               trimmed(names.substr(0, names.size() - 6)).ends_with('=')) {
      names = names.substr(1, names.rfind(')') - 1);
    } else {
      return std::nullopt;
    }
    Columns columns;
    for (const Text cell : split(names, ",")) {
      const size_t equals = std::min(cell.find('='), cell.size());
      columns.by_name_[std::string(trimmed(cell.substr(0, equals)))] = {
          columns.count++, std::string(trimmed(cell.substr(equals), " \t='\""))};
    }
    return columns;
  }

  bool has(Text name) const { return by_name_.contains(lower_case(name)); }

  std::vector<std::string> unknown_names() const {
    constexpr std::array kKnown{"",
                                "name",
                                "type",
                                "patch",
                                "ra",
                                "dec",
                                "i",
                                "q",
                                "u",
                                "v",
                                "spectralindex",
                                "logarithmicsi",
                                "referencefrequency",
                                "majoraxis",
                                "minoraxis",
                                "orientation"};
    std::vector<std::string> names;
    for (const auto& [name, column] : by_name_) {
      if (std::ranges::count(kKnown, name) == 0) names.push_back(name);
    }
    return names;
  }

  /// An empty cell takes the header's default.
  Text cell(std::span<const Text> cells, Text name) const {
    const auto found = by_name_.find(lower_case(name));
    if (found == by_name_.end()) return "";
    const auto& [position, fallback] = found->second;
    return position < cells.size() && !cells[position].empty() ? cells[position] : fallback;
  }

  size_t count = 0;

 private:
  std::map<std::string, std::pair<size_t, std::string>> by_name_;
};

/// Its errors do not yet name the file and the line.
class Row {
 public:
  Row(const Columns& columns, Text line)
      : columns_(columns), cells_(split(line.substr(0, line.find(" #")), ",")) {
    while (!cells_.empty() && cells_.back().empty()) cells_.pop_back();
    if (cells_.size() > columns.count) {
      throw BadInput(
          fmt::format("{} cells, but the format line names {}", cells_.size(), columns.count));
    }
  }

  /// A row without a name and a type only places a patch.
  bool is_source() const {
    return !cells_.empty() &&
           !(text("Name").empty() && text("Type").empty() && !text("Patch").empty());
  }

  bool is_polarised() const {
    return number("Q", 0) != 0 || number("U", 0) != 0 || number("V", 0) != 0;
  }

  Source source(SkyPosition centre) const {
    const auto ra = to_angle(text("Ra"), true);
    const auto dec = to_angle(text("Dec"), false);
    if (!ra) throw wrong("Ra", "an angle such as 08:28:05.15 or 127.02deg");
    if (!dec || std::abs(*dec) > 90 * units::kDegree * (1 + 1e-12))
      throw wrong("Dec", "an angle within 90 degrees, such as -39.35.08.5 or -39.59deg");
    Source source = source_at({*ra, *dec}, centre);
    const std::string type = lower_case(text("Type"));
    if (columns_.has("Type") ? type == "gaussian" : !text("MajorAxis").empty()) {
      source.major = number("MajorAxis") * units::kArcsecond;
      source.minor = number("MinorAxis") * units::kArcsecond;
      source.angle = number("Orientation", 0) * units::kDegree;
      if (std::min(source.major, source.minor) < 0) throw BadInput("an axis is negative");
    } else if (type != "point" && columns_.has("Type")) {
      throw wrong("Type", "POINT or GAUSSIAN");
    }
    source.spectrum = spectrum();
    return source;
  }

 private:
  Text text(Text name) const { return columns_.cell(cells_, name); }

  BadInput wrong(Text name, Text expected) const {
    return BadInput(fmt::format("{} must be {}, not '{:.40}'", name, expected, text(name)));
  }

  double number(Text name, std::optional<double> fallback = {}) const {
    const std::optional<double> value = text(name).empty() ? fallback : parse_number(text(name));
    if (!value) throw wrong(name, "a number");
    return *value;
  }

  Spectrum spectrum() const {
    Spectrum spectrum{number("I")};
    const std::string logarithmic = lower_case(text("LogarithmicSI"));
    if (!logarithmic.empty() && logarithmic != "true" && logarithmic != "false")
      throw wrong("LogarithmicSI", "true or false");
    spectrum.logarithmic = logarithmic != "false";
    Text terms = text("SpectralIndex");
    if (terms.starts_with('[') && terms.ends_with(']')) terms = terms.substr(1, terms.size() - 2);
    if (trimmed(terms).empty()) return spectrum;
    for (const Text term : split(terms, ",")) {
      const std::optional<double> value = parse_number(term);
      if (!value || spectrum.count == Spectrum::kMostTerms)
        throw wrong("SpectralIndex", "up to 8 numbers, such as [-0.7,0.1]");
      spectrum.terms.at(spectrum.count++) = *value;
    }
    if (spectrum.terms == Spectrum{}.terms) return {spectrum.flux};
    spectrum.reference = number("ReferenceFrequency");
    if (!(spectrum.reference > 0)) throw wrong("ReferenceFrequency", "above 0 hertz");
    return spectrum;
  }

  const Columns& columns_;
  std::vector<Text> cells_;
};

std::vector<std::string> doubts_about(const std::vector<Source>& sources, const Columns& columns,
                                      bool polarised) {
  std::vector<std::string> doubts;
  if (const auto names = columns.unknown_names(); !names.empty())
    doubts.push_back(
        fmt::format("these columns are unknown and left out: {}", fmt::join(names, ", ")));
  if (polarised) doubts.emplace_back("only Stokes I is used; Q, U and V are left out");
  if (sources.empty()) doubts.emplace_back("it lists no source");
  if (const auto behind = std::ranges::count_if(
          sources, [](const Source& source) { return source.n_minus_1 <= -1; });
      behind > 0)
    doubts.push_back(
        fmt::format("{} sources lie more than 90 degrees from the phase centre", behind));
  return doubts;
}

}  // namespace

SourceList parse_source_list(const std::string& text, const std::string& name, SkyPosition centre) {
  SourceList list;
  bool polarised = false;
  std::optional<Columns> columns;
  int64_t number = 0;
  for (size_t start = 0, end = 0; start < text.size(); start = end + 1) {
    end = std::min(text.find('\n', start), text.size());
    const Text line = trimmed(Text(text).substr(start, end - start));
    ++number;
    try {
      if (line.size() > kLongestLine) throw BadInput("longer than the limit of 64 KiB");
      if (std::optional<Columns> format = Columns::of(line)) {
        columns = std::move(format);
        for (const char* needed : {"Ra", "Dec", "I"}) {
          if (!columns->has(needed))
            throw BadInput(fmt::format("the format line lacks {}", needed));
        }
      } else if (!line.empty() && !line.starts_with('#')) {
        if (!columns)
          throw BadInput(
              "a source list must begin with a line such as Format = Name, Type, Ra, Dec, I");
        const Row row(*columns, line);
        if (!row.is_source()) continue;
        list.sources.push_back(row.source(centre));
        polarised |= row.is_polarised();
      }
    } catch (const BadInput& error) {
      throw BadInput(fmt::format("{}, line {}: {}", name, number, error.what()));
    }
  }
  if (!columns) throw BadInput(name + ": the source list is empty, without even a format line");
  list.warnings = doubts_about(list.sources, *columns, polarised);
  return list;
}

std::vector<Source> read_source_list(Host host, const std::string& path, SkyPosition centre) {
  SourceList list = parse_source_list(read_text(path), path, centre);
  for (const std::string& warning : list.warnings) host.warn(fmt::format("{}: {}", path, warning));
  return std::move(list.sources);
}

std::string format_source_list(const std::vector<Source>& sources, SkyPosition centre,
                               double reference_frequency) {
  std::string text = fmt::format(
      "Format = Name, Type, Ra, Dec, I, SpectralIndex, LogarithmicSI, ReferenceFrequency='{}', "
      "MajorAxis, MinorAxis, Orientation\n",
      reference_frequency);
  for (const Source& source : sources) {
    const SkyPosition position = position_of(source, centre);
    const Spectrum& spectrum = source.spectrum;
    text += fmt::format("c{},{},{},{},{:.12g},[{:.12g}],{},{},", &source - sources.data(),
                        source.major > 0 ? "GAUSSIAN" : "POINT",
                        sexagesimal(right_ascension_degrees(position.ra) / 15, ':', kDecimals),
                        sexagesimal(position.dec / units::kDegree, '.', kDecimals), spectrum.flux,
                        fmt::join(std::span(spectrum.terms).first(spectrum.count), ","),
                        spectrum.logarithmic, spectrum.reference);
    text += source.major > 0
                ? fmt::format("{:.12g},{:.12g},{:.12g}\n", source.major / units::kArcsecond,
                              source.minor / units::kArcsecond, source.angle / units::kDegree)
                : ",,\n";
  }
  return text;
}

}  // namespace feedhorn::imaging
