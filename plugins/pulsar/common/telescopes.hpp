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
  const char* site;  ///< as tempo2 abbreviates it
};

inline constexpr auto kTelescopes = std::to_array<Telescope>({{1, "Arecibo", "ao"},
                                                              {2, "Ooty", "ooty"},
                                                              {3, "Nancay", "ncy"},
                                                              {4, "Parkes", "pks"},
                                                              {5, "Jodrell", "jb"},
                                                              {6, "GBT", "gbt"},
                                                              {7, "GMRT", "gmrt"},
                                                              {8, "Effelsberg", "eff"},
                                                              {9, "ATA", "ata"},
                                                              {10, "SRT", "srt"},
                                                              {11, "LOFAR", "lofar"},
                                                              {12, "VLA", "vla"},
                                                              {20, "CHIME", "chime"},
                                                              {21, "FAST", "fast"},
                                                              {30, "MWA", "mwa"},
                                                              {64, "MeerKAT", "meerkat"},
                                                              {65, "KAT-7", "k7"}});

/// By name or site code, in any letter case; null if it is not in the table.
inline const Telescope* find_telescope(std::string_view name) {
  const std::string wanted = upper_case(name);
  for (const Telescope& telescope : kTelescopes) {
    if (wanted == upper_case(telescope.name) || wanted == upper_case(telescope.site)) {
      return &telescope;
    }
  }
  return nullptr;
}

}  // namespace feedhorn::pulsar
