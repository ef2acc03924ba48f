// Holds predicted rows on disk until all are there, so that a run that stops changes nothing.
#pragma once

#include <fmt/core.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <cerrno>
#include <complex>
#include <cstdio>
#include <cstring>
#include <memory>
#include <string>
#include <vector>

#include "common/portable.hpp"
#include "feedhorn/interfaces/visibility_file.h"

namespace feedhorn::ms {

class Spool {
 public:
  /// Its file lies in the set's folder, and has no name there.
  explicit Spool(std::string folder) : folder_(std::move(folder)) {
    std::string name = folder_ + "/.feedhorn-XXXXXX";
    const int descriptor = mkstemp(name.data());
    check(descriptor >= 0);
    unlink(name.c_str());
    file_.reset(fdopen(descriptor, "w+b"), std::fclose);
  }

  void put(const fh_raw_rows& rows, int64_t channels) {
    const int64_t count = rows.rows * channels;
    check(std::fwrite(rows.values, rows.bits / 4, count, file_.get()) ==
          static_cast<size_t>(count));
    pieces_.emplace_back(rows, count);
  }

  /// Refuses a disk without room for so many more bytes, before the set is touched.
  void expect_room(uint64_t bytes) const {
    check(std::fflush(file_.get()) == 0);
    struct statvfs disk{};
    errno = ENOSPC;
    check(statvfs(folder_.c_str(), &disk) != 0 || disk.f_bavail * disk.f_frsize > bytes);
  }

  /// Calls take(rows, values) for each piece in turn.
  template <class Take>
  void replay(const Take& take) const {
    check(std::fseek(file_.get(), 0, SEEK_SET) == 0);
    for (const std::pair<fh_raw_rows, int64_t>& piece : pieces_) {
      with_precision(piece.first.bits, [&]<class Real>(Real) {
        std::vector<std::complex<Real>> values(piece.second);
        check(std::fread(values.data(), sizeof(values[0]), values.size(), file_.get()) ==
              values.size());
        take(piece.first, std::vector<std::complex<double>>(values.begin(), values.end()));
      });
    }
  }

 private:
  void check(bool succeeded) const {
    if (!succeeded)
      throw Error(fmt::format("cannot write in {}: {}", folder_, std::strerror(errno)));
  }

  std::string folder_;
  std::shared_ptr<std::FILE> file_;
  std::vector<std::pair<fh_raw_rows, int64_t>> pieces_;
};

}  // namespace feedhorn::ms
