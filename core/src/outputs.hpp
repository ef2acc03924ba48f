// Output files, written under temporary names and renamed together when the run has succeeded.
#pragma once

#include <deque>
#include <string>
#include <vector>

namespace feedhorn::core {

class Outputs {
 public:
  Outputs() = default;
  Outputs(const Outputs&) = delete;
  Outputs& operator=(const Outputs&) = delete;
  /// Removes what was not committed.
  ~Outputs();

  /// Makes SIGINT, SIGTERM and SIGHUP remove all temporary files. For programs, not libraries.
  static void clean_up_on_signals();

  /// Checks that `path` can be written, and returns its temporary name. Creates nothing.
  const std::string& add(const std::string& path);
  /// From now on, no output may replace this file or land inside this folder.
  void protect(const std::string& input);
  void commit();

  std::vector<std::string> paths() const;

 private:
  struct File {
    std::string path;
    std::string temporary;
  };
  std::deque<File> files_;
  std::vector<std::string> inputs_;
};

}  // namespace feedhorn::core
