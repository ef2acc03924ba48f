#include "common/text_table.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <cerrno>
#include <charconv>
#include <cmath>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <string_view>

#include "common/trimmed.hpp"
#include "feedhorn/error.hpp"

namespace feedhorn {
namespace {

constexpr size_t kMostBytes = size_t{256} << 20;
constexpr int64_t kMostLines = 10'000'000;
constexpr int kMostTitleLines = 100;

using Cells = std::vector<std::string>;

void replace_all(std::string& text, std::string_view from, std::string_view to) {
  std::string result;
  size_t start = 0;
  for (size_t at = 0; (at = text.find(from, start)) != std::string::npos;
       start = at + from.size()) {
    result.append(text, start, at - start).append(to);
  }
  text = result.append(text, start);
}

/// Only ASCII matters in names and numbers, so wider UTF-16 characters need not survive.
std::string narrow_utf16(const std::string& text) {
  const size_t low = text.starts_with("\xff\xfe") ? 0 : 1;
  std::string narrow;
  for (size_t at = 2; at + 1 < text.size(); at += 2) {
    narrow += text[at + 1 - low] == 0 ? text[at + low] : '?';
  }
  return narrow;
}

Cells split(std::string_view line, char separator) {
  Cells cells(1);
  bool quoted = false;
  for (const char c : line) {
    const bool separates = separator == ' ' ? c == ' ' || c == '\t' : c == separator;
    if (c == '"') {
      quoted = !quoted;
    } else if (!separates || quoted) {
      cells.back() += c;
    } else if (separator != ' ' || !cells.back().empty()) {
      cells.emplace_back();
    }
  }
  for (std::string& cell : cells) cell = std::string(trimmed(cell));
  while (!cells.empty() && cells.back().empty()) cells.pop_back();
  return cells;
}

/// "Flux (Jy)" and "flux_jy" are the same name.
std::string plain_name(const std::string& cell) {
  std::string name;
  for (const unsigned char c : cell) {
    if (std::isalnum(c) != 0) name += static_cast<char>(std::tolower(c));
  }
  return name;
}

/// A spreadsheet's errors, such as #DIV/0! and #N/A, also begin with #.
bool is_comment(const std::string& cell) {
  const bool is_error = cell == "#N/A" || (cell.find(' ') == std::string::npos &&
                                           (cell.ends_with('!') || cell.ends_with('?')));
  return cell.starts_with('#') && !is_error;
}

struct Header {
  char separator;
  size_t width;
  std::vector<size_t> positions;  ///< `width` for a column that is absent
};

std::optional<Header> parse_header(std::string_view line, const std::vector<TableColumn>& columns) {
  for (const char separator : {',', ';', '\t', '|', ' '}) {
    Cells names = split(line.substr(line.starts_with('#') ? 1 : 0), separator);
    std::ranges::transform(names, names.begin(), plain_name);
    Header header{separator, names.size(), {}};
    for (const TableColumn& column : columns) {
      const auto count = std::ranges::count(names, plain_name(column.name));
      if (count > 1 || (count == 0 && !column.fallback)) break;
      header.positions.push_back(std::ranges::find(names, plain_name(column.name)) - names.begin());
    }
    if (header.positions.size() == columns.size()) return header;
  }
  return std::nullopt;
}

/// A decimal comma is taken only where semicolons show that it is meant.
std::optional<double> parse_cell(std::string cell, char separator) {
  if (separator == ';' && std::ranges::count(cell, ',') == 1 &&
      cell.find('.') == std::string::npos) {
    std::ranges::replace(cell, ',', '.');
  }
  double value = 0;
  const char* end = cell.data() + cell.size();
  const auto result = std::from_chars(cell.data() + (cell.starts_with('+') ? 1 : 0), end, value);
  if (result.ec != std::errc() || result.ptr != end || !std::isfinite(value)) return std::nullopt;
  return value;
}

std::vector<double> parse_row(const Cells& cells, const Header& header,
                              const std::vector<TableColumn>& columns, const std::string& where) {
  if (cells.size() > header.width) {
    throw BadInput(
        fmt::format("{}: {} cells, but the header has {}", where, cells.size(), header.width));
  }
  std::vector<double> values;
  for (size_t i = 0; i < columns.size(); ++i) {
    const std::string cell = header.positions[i] < cells.size() ? cells[header.positions[i]] : "";
    const std::optional<double> value =
        cell.empty() ? columns[i].fallback : parse_cell(cell, header.separator);
    if (!value) {
      throw BadInput(fmt::format("{}: {} must be a plain number such as -1234.5, not '{:.40}'",
                                 where, columns[i].name, cell));
    }
    values.push_back(*value);
  }
  return values;
}

}  // namespace

std::string read_text(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  if (!file) throw BadInput(fmt::format("{}: {}", path, std::strerror(errno)));
  if (std::filesystem::is_directory(path)) throw BadInput(path + ": this is a folder, not a table");
  std::string text;
  std::string piece(size_t{1} << 16, '\0');
  while (file.read(piece.data(), std::ssize(piece)) || file.gcount() > 0) {
    text.append(piece, 0, file.gcount());
    if (text.size() > kMostBytes)
      throw BadInput(path + ": larger than 256 MiB, the limit for tables");
  }
  if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff")) text = narrow_utf16(text);
  replace_all(text, "\xef\xbb\xbf", "");
  replace_all(text, "\r\n", "\n");
  replace_all(text, "\r", "\n");
  replace_all(text, "\xc2\xa0", " ");      // no-break space
  replace_all(text, "\xe2\x88\x92", "-");  // minus sign
  if (std::ranges::count(text, '\n') > kMostLines)
    throw BadInput(fmt::format("{}: more than {} lines, the limit for tables", path, kMostLines));
  return text;
}

std::vector<TableRow> read_table(const std::string& path, const std::vector<TableColumn>& columns) {
  return parse_table(read_text(path), path, columns);
}

std::vector<TableRow> parse_table(std::string_view text, const std::string& path,
                                  const std::vector<TableColumn>& columns) {
  std::optional<Header> header;
  std::vector<TableRow> rows;
  int number = 0;
  for (size_t start = 0; start < text.size() && (header || number < kMostTitleLines);) {
    const size_t end = std::min(text.find('\n', start), text.size());
    const std::string_view line = text.substr(start, end - start);
    start = end + 1;
    ++number;
    if (line.size() > kLongestLine)
      throw BadInput(fmt::format("{}, line {}: longer than the limit of 64 KiB", path, number));
    if (!header) {
      header = parse_header(line, columns);
      continue;
    }
    const Cells cells = split(line, header->separator);
    if (cells.empty() || is_comment(cells[0])) continue;
    rows.push_back(
        {number, parse_row(cells, *header, columns, fmt::format("{}, line {}", path, number))});
  }
  if (!header) {
    std::string names;
    for (const TableColumn& column : columns) {
      if (!column.fallback) names += (names.empty() ? "" : ", ") + column.name;
    }
    throw BadInput(
        fmt::format("{}: no header line names each of these columns once: {}", path, names));
  }
  if (rows.empty()) throw BadInput(path + ": the table has no rows");
  return rows;
}

}  // namespace feedhorn
