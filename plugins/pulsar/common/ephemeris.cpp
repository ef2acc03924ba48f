#include "pulsar/common/ephemeris.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <filesystem>
#include <fstream>

#include "pulsar/common/dispersion.hpp"
#include "pulsar/common/polyco.hpp"
#include "pulsar/common/telescopes.hpp"

namespace feedhorn::pulsar {
namespace {

namespace fs = std::filesystem;

constexpr size_t kMostParMebibytes = 1;
constexpr size_t kMostLogMebibytes = 64;
/// tempo2 refuses much shorter blocks; many coefficients follow tight orbits all the same.
constexpr int kSpanMinutes = 60;
constexpr int kCoefficients = 15;

struct ScratchFolder {
  ScratchFolder() {
    std::string name = fs::temp_directory_path() / "feedhorn-XXXXXX";
    if (mkdtemp(name.data()) == nullptr) {
      throw Error(fmt::format("cannot make {}: {}", name, std::strerror(errno)));
    }
    path = name;
  }
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder() {
    std::error_code ignored;
    fs::remove_all(path, ignored);
  }

  fs::path path;
};

/// Without a shell, and with all that it prints in the file "log". Returns an errno.
int run_in(const fs::path& folder, std::vector<std::string> words, int& status) {
  std::vector<char*> arguments;
  for (std::string& word : words) arguments.push_back(word.data());
  arguments.push_back(nullptr);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addchdir_np(&actions, folder.c_str());
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "log", O_WRONLY | O_CREAT, 0600);
  posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
  pid_t child = 0;
  const int error =
      posix_spawnp(&child, arguments[0], &actions, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  while (error == 0 && waitpid(child, &status, 0) < 0 && errno == EINTR) {
  }
  return error;
}

std::string site_of(const Observation& observation) {
  if (observation.barycentric) return "@";
  if (const Telescope* known = find_telescope(observation.telescope)) return known->site;
  const std::string& name = observation.telescope;
  const auto is_plain = [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '_' || c == '-';
  };
  if (name.empty() || name.size() > 32 || !std::ranges::all_of(name, is_plain)) {
    throw BadInput(fmt::format(
        "{}: tempo2 needs a site, but the telescope is '{}'; give telescope=", observation.origin,
        name));
  }
  return name;
}

std::string last_words(const fs::path& log) {
  constexpr size_t kShown = 300;
  const std::string text = read_text_file(log, kMostLogMebibytes);
  std::string words;
  for (const std::string_view word : words_of(text)) words += " " + printable(word);
  return words.substr(words.size() - std::min(kShown, words.size()));
}

}  // namespace

std::string word_of_par(const std::string& path, std::string_view key) {
  const std::string text = read_text_file(path, kMostParMebibytes);
  for (const std::string_view line : lines_of(text)) {
    const std::vector<std::string_view> words = words_of(line);
    if (words.size() > 1 && upper_case(words[0]) == key) return printable(words[1]);
  }
  return "";
}

double dm_of_par(const std::string& path) {
  const std::string word = word_of_par(path, "DM");
  const std::optional<double> dm = word.empty() ? 0 : parse_real(word);
  if (!dm) throw BadInput(fmt::format("{}: DM is '{}', not a number", path, word));
  return *dm;
}

PhaseModel model_of_par(const std::string& path, const Observation& observation) {
  const std::string par = read_text_file(path, kMostParMebibytes);
  const ScratchFolder folder;
  std::ofstream(folder.path / "pulsar.par") << par << '\n';
  // tempo2 makes a day of blocks around each transit in the range.
  const double margin = units::kDay;
  const Mjd end = observation.samples
                      ? observation.time_of(static_cast<double>(*observation.samples))
                      : observation.start + units::kDay / 2;
  const std::string request =
      fmt::format("{:.6f} {:.6f} {} {} 12 {} {:.6f}", (observation.start + -margin).days(),
                  (end + margin).days(), kSpanMinutes, kCoefficients, site_of(observation),
                  observation.centre() / kMegahertz);
  int status = 0;
  if (const int error =
          run_in(folder.path, {"tempo2", "-f", "pulsar.par", "-polyco", request}, status)) {
    throw BadInput(fmt::format(
        "{}: a par file needs the program tempo2 on the PATH, with TEMPO2 set to its data ({}); "
        "or give polyco= or period= instead",
        path, std::strerror(error)));
  }
  const fs::path result = folder.path / "polyco_new.dat";
  std::error_code missing;
  if (status != 0 || fs::file_size(result, missing) == 0 || missing) {
    throw BadInput(fmt::format("{}: tempo2 made no polyco; it ends with:{}", path,
                               last_words(folder.path / "log")));
  }
  PhaseModel model = read_polyco(result, "tempo2's polyco for " + path);
  // The polyco's own DM includes the solar wind.
  model.dm = dm_of_par(path);
  return model;
}

}  // namespace feedhorn::pulsar
