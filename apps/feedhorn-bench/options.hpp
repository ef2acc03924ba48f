#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "feedhorn/host.hpp"

namespace feedhorn::bench {

struct Options {
  std::string name;
  std::string device = "auto";
  std::string fft = "auto";
  std::string gridder = "auto";
  std::string reduce = "auto";
  std::string strategy = "auto";
  std::string direction = "both";
  std::string stations;
  std::string export_folder;
  double epsilon = 1e-4;
  double integration = 0;
  int threads = 0;
  int repeats = 3;
  int shrink = 1;
  uint64_t seed = 1;
  std::map<std::string, std::string> settings;  ///< from `--set name=value`

  std::string text(const std::string& setting, const std::string& fallback) const {
    return settings.contains(setting) ? settings.at(setting) : fallback;
  }
  double number(const std::string& setting, double fallback) const {
    return settings.contains(setting) ? std::stod(settings.at(setting)) : fallback;
  }
};

}  // namespace feedhorn::bench
