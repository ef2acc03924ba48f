// Output files, written under temporary names and renamed together when the run has succeeded.
#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <set>
#include <string>
#include <vector>

namespace feedhorn::core {

class Outputs {
 public:
  Outputs() = default;
  Outputs(const Outputs&) = delete;
  Outputs& operator=(const Outputs&) = delete;
  /// Removes what was not committed. If a failure is in flight and other ranks may still be
  /// writing, that is left to remove_pending, or they would fail too and hide the cause.
  ~Outputs();

  /// Makes SIGINT, SIGTERM and SIGHUP remove all temporary files. For programs, not libraries.
  static void clean_up_on_signals();

  /// See fh_host.hold_signals. A second SIGINT is not held, so that Ctrl-C twice always works.
  static bool hold_signals(bool hold);

  /// Removes the temporary files of the whole process. Safe in a signal handler.
  static void remove_pending();

  /// The tag goes into the temporary names, and is the same on all ranks of a run.
  void share_with_ranks(int64_t tag) { shared_tag_ = tag; }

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
  std::optional<int64_t> shared_tag_;
  std::set<std::string> targets_;
  std::deque<File> files_;
  std::vector<std::string> inputs_;
};

/// `name` is what messages call the file.
void write_text(const std::string& path, const std::string& name, const std::string& text);

}  // namespace feedhorn::core
