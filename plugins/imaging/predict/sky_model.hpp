// The model that predict was given: a FITS image or a source list.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "feedhorn/interfaces/gridder.h"
#include "imaging/sky/sky_image.hpp"

namespace feedhorn::imaging {

class SkyModel {
 public:
  SkyModel(Host host, const std::string& path, SkyPosition centre, int bits);

  /// With an image, its pixels whose magnitude is above `least`.
  std::vector<Source> sources(double least = 0) const;
  /// Where the brightest sources lie.
  Packet figure(const Device& device, double frequency) const;

  /// Whether it is an image that a gridder can take.
  bool has_grid() const { return grid.width > 0; }

  int64_t count = 0;
  fh_image_grid grid{};
  std::vector<double> pixels;

 private:
  std::optional<SkyImage> image_;
  std::vector<Source> listed_;
};

}  // namespace feedhorn::imaging
