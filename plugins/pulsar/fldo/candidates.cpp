#include "pulsar/fldo/candidates.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <set>
#include <tuple>

#include "common/text_table.hpp"
#include "feedhorn/error.hpp"
#include "pulsar/common/text.hpp"

namespace feedhorn::pulsar::search {
namespace {

constexpr size_t kHeaderLines = 100;
constexpr size_t kNone = std::string_view::npos;

/// Moves candidates from their own epoch to the middle of the file.
class List {
 public:
  explicit List(const ListContext& its_context) : context(its_context) {}

  BadInput error(int line, const std::string& cause) const {
    return BadInput(fmt::format("{}, line {}: {}", context.name, line, cause));
  }

  double number(std::string_view text, const char* what, int line) const {
    const std::optional<double> value = parse_real(trimmed(text));
    if (!value) throw error(line, fmt::format("{} must be a number, not '{:.40}'", what, text));
    return *value;
  }

  /// `epoch` is in seconds after the start.
  void add(Candidate candidate, std::optional<double> epoch) {
    if (!(candidate.period > 0 && std::isfinite(candidate.period))) {
      throw error(candidate.line, "the period must be above zero");
    }
    if (candidate.dm < 0) throw error(candidate.line, "the DM must not be negative");
    if (context.epoch) epoch = *context.epoch - context.start;
    const double wait = epoch ? context.length / 2 - *epoch : 0;
    const double slowing = candidate.acceleration / units::kLightSpeed;
    if (!(std::abs(slowing) * (std::abs(wait) + context.length / 2) < 1)) {
      throw error(candidate.line, "this acceleration reaches the speed of light within the data");
    }
    candidate.period /= 1 - slowing * wait;
    candidate.acceleration /= 1 - slowing * wait;
    if (candidates.size() == kMostCandidates) {
      throw error(candidate.line, fmt::format("a list may have {} candidates", kMostCandidates));
    }
    candidates.push_back(candidate);
  }

  double seconds_at(double mjd, int line) const {
    if (!(mjd >= 0 && mjd < 1e6)) throw error(line, "the epoch must be an MJD");
    return Mjd::of_days(mjd) - context.start;
  }

  const ListContext& context;
  std::vector<Candidate> candidates;
};

/// PRESTO gives the mean frequency of a series of some length, and its drift z in Fourier bins.
void add_fourier(List& list, Candidate candidate, double length, double z) {
  if (!(length > 0)) throw list.error(candidate.line, "the Fourier bin r must be above zero");
  candidate.acceleration = -z * units::kLightSpeed * candidate.period / (length * length);
  list.add(candidate, length / 2);
}

std::optional<std::string_view> element(std::string_view xml, const std::string& tag) {
  const size_t open = xml.find("<" + tag + ">");
  const size_t close = open == kNone ? kNone : xml.find("</" + tag + ">", open);
  if (close == kNone) return std::nullopt;
  return xml.substr(open + tag.size() + 2, close - open - tag.size() - 2);
}

/// peasoup's periods hold at the middle of the segment that it transformed.
void read_peasoup(std::string_view xml, List& list) {
  const auto setting = [&](const char* tag) -> std::optional<double> {
    const auto text = element(xml, tag);
    if (!text) return std::nullopt;
    return list.number(*text, tag,
                       1 + static_cast<int>(std::count(xml.begin(), text->begin(), '\n')));
  };
  std::optional<double> epoch;
  if (const auto mjd = setting("segment_pepoch")) {
    epoch = list.seconds_at(*mjd, 1);
  } else if (const auto tick = setting("tsamp")) {
    const double samples = setting("nsamples").value_or(0);
    const double size = setting("size").value_or(0);
    if (size > 0 || samples >= 1)
      epoch = *tick * (size > 0 ? size : std::exp2(std::floor(std::log2(samples)))) / 2;
  }
  int line = 1;
  size_t counted = 0;
  for (size_t at = 0; (at = xml.find("<candidate", at)) != kNone; ++at) {
    if (xml.substr(at).starts_with("<candidates")) continue;
    line += static_cast<int>(std::ranges::count(xml.substr(counted, at - counted), '\n'));
    counted = at;
    const size_t end = xml.find("</candidate>", at);
    if (end == kNone) throw list.error(line, "the file ends within a candidate");
    const auto field = [&](const char* tag) {
      return list.number(element(xml.substr(at, end - at), tag).value_or(""), tag, line);
    };
    list.add({field("period"), field("dm"), field("acc"), line}, epoch);
    at = end;
  }
}

/// Such as 1.25(3)x10^4, where the brackets hold an error.
std::string without_error(std::string_view word) {
  std::string text(word.substr(0, word.find('(')));
  if (const size_t power = word.find("x10^"); power != kNone)
    text.append("e").append(word.substr(power + 4));
  return text;
}

/// accelsearch's text file: the candidates, their harmonics, and a copy of the .inf file.
void read_accelsearch(const std::vector<std::string_view>& lines, List& list) {
  const auto setting = [&](const char* label) {
    for (size_t i = 0; i < lines.size(); ++i) {
      if (trimmed(lines[i]).starts_with(label))
        return list.number(lines[i].substr(lines[i].rfind('=') + 1), label,
                           static_cast<int>(i) + 1);
    }
    throw BadInput(fmt::format("{}: the line '{}' is missing", list.context.name, label));
  };
  const double dm = setting("Dispersion measure");
  const double length =
      setting("Number of bins in the time series") * setting("Width of each time");
  bool in_table = false;
  for (int line = 1; line <= std::ssize(lines); ++line) {
    const std::vector<std::string_view> words = words_of(lines[line - 1]);
    if (words.empty() || words[0].starts_with('#')) continue;
    if (!in_table) {
      in_table = words[0].starts_with("---");
      continue;
    }
    if (std::ranges::count(words, "Power") > 0 || words[0] == "Data") return;
    if (words.size() < 11) throw list.error(line, "a candidate of accelsearch has 11 columns");
    const double r = list.number(without_error(words[7]), "r", line);
    add_fourier(list, {length / r, dm, 0, line}, length,
                list.number(without_error(words[9]), "z", line));
  }
}

/// The quantities of a table, and the names that they go by, best first.
enum Quantity : uint8_t {
  kPeriod,
  kMilliseconds,
  kSpin,
  kDm,
  kAccel,
  kSpinRate,
  kPdot,
  kR,
  kZ,
  kEpoch
};
constexpr std::array kNames{"period_s period p0 p_s",
                            "period_ms p_ms",
                            "f0_new f0 f0_hz",
                            "dm_new dm dm_pc_cm3",
                            "accel_m_s2 acc_new accel acc acceleration acc_m_s2 acceleration_m_s2",
                            "f1_new f1",
                            "pdot p1",
                            "r",
                            "z",
                            "epoch_mjd pepoch"};

using Header = std::array<std::string, kNames.size()>;

std::string letters_and_digits(std::string_view text) {
  std::string plain;
  for (const unsigned char c : text) {
    if (std::isalnum(c) != 0) plain += static_cast<char>(std::tolower(c));
  }
  return plain;
}

Header names_in(std::string_view line, std::string_view separators) {
  std::set<std::string> cells;
  for (size_t start = 0; start < line.size();) {
    const size_t end = std::min(line.find_first_of(separators, start), line.size());
    cells.insert(letters_and_digits(line.substr(start, end - start)));
    start = end + 1;
  }
  Header header;
  for (size_t quantity = 0; quantity < kNames.size(); ++quantity) {
    for (const std::string_view name : words_of(kNames[quantity])) {
      if (header[quantity].empty() && cells.contains(letters_and_digits(name)))
        header[quantity] = name;
    }
  }
  return header;
}

/// Turns to spaces, so that line numbers stay.
void blank(std::string& text, size_t first, size_t end) {
  for (; first < std::min(end, text.size()); ++first)
    text[first] = text[first] == '\n' ? '\n' : ' ';
}

/// Empty unless the line names a period and a DM.
std::optional<Header> header_in(std::string_view line) {
  Header header = std::max(names_in(line, ",;\t|"), names_in(line, " \t"),
                           [](const Header& a, const Header& b) {
                             return std::ranges::count(a, "") > std::ranges::count(b, "");
                           });
  if (header[kDm].empty() || (header[kPeriod] + header[kMilliseconds] + header[kSpin]).empty())
    return std::nullopt;
  if (header[kAccel] == "accel_m_s2") header[kSpinRate].clear();
  if (!header[kAccel].empty()) header[kPdot].clear();
  if (!header[kAccel].empty() || header[kR].empty() || header[kZ].empty())
    header[kR] = header[kZ] = "";
  return header;
}

/// Comments and titles may mention the names too, so the header is the last such line above the
/// first row, and a comment only if there is no other. What lies above it is blanked.
Header take_header(std::string& text, const List& list) {
  // "Period (ms)" is one name, even between spaces.
  for (size_t at = 1; at + 2 < text.size(); ++at) {
    const auto is_letter = [&](size_t i) {
      return std::isalpha(static_cast<unsigned char>(text[i])) != 0;
    };
    if (text.compare(at, 2, " (") == 0 && is_letter(at - 1) && is_letter(at + 2)) text[at] = '_';
  }
  Header header{"period_s", "", "", "dm"};
  std::string_view chosen;

  const std::vector<std::string_view> lines = lines_of(text);
  for (size_t i = 0; i < std::min(lines.size(), kHeaderLines); ++i) {
    const std::string_view line = lines[i];
    const bool comment = trimmed(line).starts_with('#');
    if (const std::optional<Header> named = header_in(line)) {
      if (comment && !chosen.empty() && !trimmed(chosen).starts_with('#')) continue;
      header = *named;
      chosen = line;
    } else if (!comment && line.find_first_of("0123456789") != kNone) {
      if (!chosen.empty()) break;
      if (line.find_first_not_of("0123456789.eE+-,;| \t") == kNone && line.find('.') != kNone) {
        throw list.error(static_cast<int>(i) + 1,
                         "a header such as period_s,dm,accel_m_s2 must come first");
      }
    }
  }
  if (chosen.empty()) return header;
  blank(text, 0, &chosen.front() - text.data());
  return header;
}

void read_columns(std::string& text, List& list) {
  const std::vector<std::string_view> lines = lines_of(text);
  std::optional<double> list_epoch;
  for (size_t i = 0; i < std::min(lines.size(), kHeaderLines); ++i) {
    const std::vector<std::string_view> words = words_of(lines[i]);
    const int line = static_cast<int>(i) + 1;
    if (words.size() == 2 && upper_case(words[0]) == "#PEPOCH")
      list_epoch = list.seconds_at(list.number(words[1], "Pepoch", line), line);
  }
  const Header header = take_header(text, list);
  std::vector<TableColumn> columns;
  for (const std::string& name : header) {
    if (!name.empty()) columns.push_back({name});
  }
  for (const TableRow& row : parse_table(text, list.context.name, columns)) {
    std::array<std::optional<double>, kNames.size()> given;
    for (size_t quantity = 0, column = 0; quantity < header.size(); ++quantity) {
      if (!header[quantity].empty()) given[quantity] = row.values[column++];
    }
    const double period = given[kPeriod].value_or(
        given[kMilliseconds].value_or(1e3 / given[kSpin].value_or(0)) / 1e3);
    Candidate candidate{period, given[kDm].value_or(0), given[kAccel].value_or(0), row.line};
    // As in PulsarX, a derivative of the frequency wins over an acceleration.
    if (const double rate = given[kSpinRate].value_or(0); rate != 0) {
      candidate.acceleration = -rate * period * units::kLightSpeed;
    } else if (!given[kAccel]) {
      candidate.acceleration = given[kPdot].value_or(0) / period * units::kLightSpeed;
    }
    if (!given[kAccel] && given[kR] && given[kZ] && period > 0) {
      add_fourier(list, candidate, given[kR].value_or(0) * period, given[kZ].value_or(0));
    } else {
      const std::optional<double> mjd = given[kEpoch];
      list.add(candidate, mjd ? list.seconds_at(*mjd, row.line) : list_epoch);
    }
  }
  if (list.context.warn &&
      (header[kAccel] + header[kSpinRate] + header[kPdot] + header[kZ]).empty()) {
    list.context.warn(list.context.name +
                      ": no column is named accel_m_s2, so folding starts from 0");
  }
}

}  // namespace

std::vector<Candidate> parse_candidates(std::string text, const ListContext& context) {
  List list(context);
  if (text.find("<peasoup_search") != kNone || text.find("<candidates") != kNone) {
    for (size_t at = 0; (at = text.find("<!--", at)) != kNone;)
      blank(text, at, std::min(text.find("-->", at), text.size()) + 3);
    read_peasoup(text, list);
  } else if (text.find("FFT 'r'") != kNone) {
    read_accelsearch(lines_of(text), list);
  } else {
    // PRESTO's sifting lists each candidate's detections under it.
    for (size_t start = 0, end = 0; start < text.size(); start = end + 1) {
      end = std::min(text.find('\n', start), text.size());
      if (trimmed(std::string_view(text).substr(start, end - start)).starts_with("DM="))
        blank(text, start, end);
    }
    read_columns(text, list);
  }
  if (list.candidates.empty()) throw BadInput(context.name + ": the list has no candidates");
  return list.candidates;
}

}  // namespace feedhorn::pulsar::search
