// Output files, written under temporary names and renamed together when the run has succeeded.
#pragma once

#include <cstdint>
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

  /// Goes into the temporary names, and is the same on all ranks of a run.
  void set_tag(int64_t tag) { tag_ = tag; }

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
  int64_t tag_ = 0;
  std::deque<File> files_;
  std::vector<std::string> inputs_;
};

/// `name` is what messages call the file.
void write_text(const std::string& path, const std::string& name, const std::string& text);

}  // namespace feedhorn::core
