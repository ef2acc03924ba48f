// The numbers and codes by which SIGPROC and TEMPO know telescopes.
#pragma once

#include <array>
#include <string>
#include <string_view>

#include "pulsar/common/text.hpp"

namespace feedhorn::pulsar {

struct Telescope {
  int sigproc_id;
  const char* name;
  const char* site;         ///< as tempo2 abbreviates it
  const char* code = site;  ///< the one character of TEMPO, where tempo2 agrees on it
};

inline constexpr auto kTelescopes = std::to_array<Telescope>({{1, "Arecibo", "ao", "3"},
                                                              {2, "Ooty", "ooty"},
                                                              {3, "Nancay", "ncy", "f"},
                                                              {4, "Parkes", "pks", "7"},
                                                              {5, "Jodrell", "jb", "8"},
                                                              {6, "GBT", "gbt", "1"},
                                                              {7, "GMRT", "gmrt", "r"},
                                                              {8, "Effelsberg", "eff", "g"},
                                                              {9, "ATA", "ata"},
                                                              {10, "SRT", "srt", "z"},
                                                              {11, "LOFAR", "lofar", "t"},
                                                              {12, "VLA", "vla"},
                                                              {20, "CHIME", "chime"},
                                                              {21, "FAST", "fast"},
                                                              {30, "MWA", "mwa"},
                                                              {64, "MeerKAT", "meerkat", "m"},
                                                              {65, "KAT-7", "k7"}});

/// By name or site code, in any letter case; null if it is not in the table.
inline const Telescope* find_telescope(std::string_view name) {
  const std::string wanted = upper_case(name);
  for (const Telescope& telescope : kTelescopes) {
    if (wanted == upper_case(telescope.name) || wanted == upper_case(telescope.site) ||
        wanted == upper_case(telescope.code)) {
      return &telescope;
    }
  }
  return nullptr;
}

}  // namespace feedhorn::pulsar
