#include "io/fits/fits_file.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include <filesystem>
#include <fstream>

#include "feedhorn/error.hpp"
#include "io/fits/extension_check.hpp"

namespace feedhorn {
namespace {

/// CFITSIO searches on from the last card read, so a repeated key would give each value in turn.
void rewind_header(fitsfile* file, int& status) { fits_movabs_key(file, 1, &status); }

}  // namespace

FitsFile::FitsFile(const std::string& path) : name_(path) {
  // An absolute name cannot begin with anything that CFITSIO treats specially.
  int status = 0;
  fits_open_diskfile(&file_, std::filesystem::absolute(path).c_str(), READONLY, &status);
  check(status);
}

FitsFile::~FitsFile() {
  int ignored = 0;
  if (file_ != nullptr) fits_close_file(file_, &ignored);
}

void FitsFile::check(int status) const {
  if (status == 0) return;
  std::array<char, FLEN_STATUS> reason{};
  fits_get_errstatus(status, reason.data());
  const bool cut = status == END_OF_FILE || status == READ_ERROR || status == NO_END;
  throw BadInput(fmt::format("{}: {}: {}", name_, cut ? "the file is truncated" : "not valid FITS",
                             reason.data()));
}

std::optional<std::string> FitsFile::text(const std::string& key) const {
  std::array<char, FLEN_VALUE> value{};
  int status = 0;
  rewind_header(file_, status);
  if (fits_read_key_str(file_, key.c_str(), value.data(), nullptr, &status) != 0)
    return std::nullopt;
  const std::string found = value.data();
  return found.substr(std::min(found.size(), found.find_first_not_of(' ')));
}

std::optional<double> FitsFile::number(const std::string& key) const {
  double value = 0;
  int status = 0;
  rewind_header(file_, status);
  if (fits_read_key_dbl(file_, key.c_str(), &value, nullptr, &status) != 0) return std::nullopt;
  return value;
}

std::vector<std::pair<std::string, std::string>> FitsFile::cards() const {
  int count = 0;
  call(ffghsp, &count, nullptr);
  std::vector<std::pair<std::string, std::string>> found;
  for (int i = 1; i <= count; ++i) {
    std::array<char, FLEN_KEYWORD> key{};
    std::array<char, FLEN_VALUE> value{};
    int status = 0;
    if (fits_read_keyn(file_, i, key.data(), value.data(), nullptr, &status) == 0 &&
        value[0] != 0) {
      found.emplace_back(key.data(), value.data());
    }
  }
  return found;
}

std::string FitsFile::bytes_at(int64_t offset, size_t count) const {
  std::string bytes(count, '\0');
  std::ifstream(name_, std::ios::binary).seekg(offset).read(bytes.data(), std::ssize(bytes));
  return bytes;
}

int64_t FitsFile::check_units() const {
  const auto size = static_cast<LONGLONG>(std::filesystem::file_size(name_));
  int current = 0;
  fits_get_hdu_num(file_, &current);
  LONGLONG end = 0;
  for (int unit = 1, status = 0; fits_movabs_hdu(file_, unit, nullptr, &status) == 0; ++unit) {
    call(fits_get_hduaddrll, nullptr, nullptr, &end);
    if (end >= size) break;
    check_extension(name_, end);
  }
  call(fits_movabs_hdu, current, nullptr);
  return end;
}

bool FitsFile::find_table(const std::string& name) const {
  check_units();
  std::string writable = name;
  int status = 0;
  return fits_movnam_hdu(file_, ANY_HDU, writable.data(), 0, &status) == 0;
}

void FitsFile::go_to_primary() const { call(fits_movabs_hdu, 1, nullptr); }

int FitsFile::find_column(std::string name) const {
  int column = 0;
  int status = 0;
  return fits_get_colnum(file_, CASEINSEN, name.data(), &column, &status) == 0 ? column : 0;
}

std::vector<double> FitsFile::cell_numbers(const std::string& column, int64_t row) const {
  constexpr long kMostValues = 1 << 20;
  constexpr std::array kRealTypes{TBYTE, TSHORT, TLONG, TLONGLONG, TFLOAT, TDOUBLE};
  const int number = find_column(column);
  if (number == 0) return {};
  int type = 0;
  long count = 0;
  call(fits_get_coltype, number, &type, &count, nullptr);
  if (std::ranges::count(kRealTypes, type) == 0) return {};
  std::vector<double> values(std::clamp(count, 0L, kMostValues));
  call(fits_read_col_dbl, number, row + 1, 1, std::ssize(values), 0.0, values.data(), nullptr);
  return values;
}

std::string FitsFile::cell_text(const std::string& column, int64_t row) const {
  constexpr long kLongestText = 4096;
  const int number = find_column(column);
  if (number == 0) return "";
  int type = 0;
  long count = 0;
  long width = 0;
  call(fits_get_coltype, number, &type, &count, &width);
  // CFITSIO is not told the size of the buffer, and writes as much as the cell holds.
  if (type != TSTRING || std::min(count, width) < 1 || std::max(count, width) > kLongestText)
    return "";
  std::array<char, kLongestText + 1> text{};
  char* first = text.data();
  call(fits_read_col_str, number, row + 1, 1, 1, nullptr, &first, nullptr);
  return first;
}

std::string FitsFile::truncation() const {
  const auto size = static_cast<LONGLONG>(std::filesystem::file_size(name_));
  const int64_t end = check_units();
  go_to_primary();
  // CFITSIO reads whole records, so even the last unit's padding must be there.
  if (end > size) {
    return fmt::format("its headers promise {} bytes, but it has {}", end, size);
  }
  return bytes_at(end, 8) == "XTENSION" ? "it ends inside the header of a table" : "";
}

}  // namespace feedhorn
