// CFITSIO behind exceptions. Names are taken as they are, never as CFITSIO expressions.
#pragma once

#include <fitsio.h>

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace feedhorn {

class FitsFile {
 public:
  /// Read-only. Its errors count as bad input.
  static FitsFile open(const std::string& path) { return FitsFile(path); }

  FitsFile(const FitsFile&) = delete;
  FitsFile& operator=(const FitsFile&) = delete;
  ~FitsFile();

  /// Calls a CFITSIO routine with the file first and the status last.
  template <class Routine, class... Arguments>
  void call(Routine routine, Arguments... arguments) const {
    int status = 0;
    routine(file_, arguments..., &status);
    check(status);
  }

  /// Cards of the current header.
  std::optional<std::string> text(const std::string& key) const;
  std::optional<double> number(const std::string& key) const;
  std::vector<std::pair<std::string, std::string>> cards() const;

  /// Moves to the first extension of this name, or stays.
  bool find_table(const std::string& name) const;
  void go_to_primary() const;
  /// Of the current table; rows count from 0. Empty without such a column of this type.
  std::vector<double> cell_numbers(const std::string& column, int64_t row) const;
  std::string cell_text(const std::string& column, int64_t row) const;

  /// How the file was cut short, or "". Ends at the primary header.
  std::string truncation() const;

 private:
  explicit FitsFile(const std::string& path);
  void check(int status) const;
  int find_column(std::string name) const;
  std::string bytes_at(int64_t offset, size_t count) const;
  /// Must come before CFITSIO reads any extension. Returns where the last readable unit ends.
  int64_t check_units() const;

  fitsfile* file_ = nullptr;
  std::string name_;
};

}  // namespace feedhorn
