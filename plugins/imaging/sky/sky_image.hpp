// FITS images that users bring as masks and models.
#pragma once

#include <string>
#include <vector>

#include "feedhorn/host.hpp"
#include "source.hpp"

namespace feedhorn::imaging {

/// One plane in the SIN projection, with square pixels, east at small x and north at large y.
class SkyImage {
 public:
  /// Reads only the header.
  explicit SkyImage(std::string its_path);

  static bool is_fits(const std::string& path);

  /// Each refuses an image on another grid, naming the file and the difference.
  void expect_centre(SkyPosition phase_centre) const;
  void expect_grid(SkyPosition phase_centre, int64_t size, double scale) const;

  /// For models, whose pixels are taken as janskys whatever BUNIT says.
  void warn_unless_in_janskys(Host host) const;

  /// Whether the phase centre is the pixel where gridders have it, to so many pixels.
  bool is_centred(double tolerance = 1e-6) const;

  /// [y][x]. Blank pixels are NaN.
  std::vector<double> pixels() const;
  /// Refuses blank pixels.
  std::vector<double> fluxes() const;

  std::string path;
  int64_t width = 0, height = 0;
  double pixel = 0;
  SkyPosition centre{};
  double centre_x = 0, centre_y = 0;  ///< counted from 0
  std::string stokes = "I";

 private:
  [[noreturn]] void refuse_grid(const std::string& difference) const;

  std::string unit_;
};

}  // namespace feedhorn::imaging
