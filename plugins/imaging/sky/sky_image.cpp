#include "imaging/sky/sky_image.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <fstream>

#include "common/sky_text.hpp"
#include "common/text.hpp"
#include "io/fits/fits_file.hpp"

namespace feedhorn::imaging {
namespace {

/// Pixels by which two grids may differ anywhere.
constexpr double kTolerance = 0.1;
constexpr int64_t kLargestSide = 1 << 19;

/// From CDELT and PC, or from CD. In degrees.
double step_of(const FitsFile& file, int row, int column) {
  const std::string cell = fmt::format("{}_{}", row, column);
  if (file.number("CD1_1")) return file.number("CD" + cell).value_or(0);
  return file.number(fmt::format("CDELT{}", row)).value_or(0) *
         file.number("PC" + cell).value_or(row == column ? 1 : 0);
}

/// A parallel hand stands for I.
const char* stokes_of(double code) {
  for (const auto& [number, name] :
       {std::pair(2, "Q"), {3, "U"}, {4, "V"}, {-3, "RL"}, {-4, "LR"}, {-7, "XY"}, {-8, "YX"}}) {
    if (code == number) return name;
  }
  return "I";
}

}  // namespace

bool SkyImage::is_fits(const std::string& path) {
  // Looking into a pipe would use up its first bytes.
  if (!std::filesystem::is_regular_file(path)) return false;
  std::string start(9, '\0');
  std::ifstream(path, std::ios::binary).read(start.data(), std::ssize(start));
  return start == "SIMPLE  =";
}

SkyImage::SkyImage(std::string its_path) : path(std::move(its_path)) {
  if (!std::filesystem::exists(path)) throw BadInput(path + ": No such file or directory");
  if (!is_fits(path)) throw BadInput(path + ": this is no FITS file");
  const FitsFile file = FitsFile::open(path);
  const auto card = [&](const std::string& key) {
    const std::optional<double> value = file.number(key);
    if (!value || !std::isfinite(*value))
      throw BadInput(fmt::format("{}: this is no image of the sky: it lacks {}", path, key));
    return *value;
  };
  if (card("NAXIS") < 2 || std::min(card("NAXIS1"), card("NAXIS2")) < 1 ||
      std::max(card("NAXIS1"), card("NAXIS2")) > kLargestSide)
    throw BadInput(path + ": an image needs sides of 1 to 524288 pixels");
  width = std::llround(card("NAXIS1"));
  height = std::llround(card("NAXIS2"));
  for (int axis = 3; axis <= card("NAXIS"); ++axis) {
    if (card(fmt::format("NAXIS{}", axis)) != 1)
      throw BadInput(
          fmt::format("{}: axis {} has several planes; give each as a file", path, axis));
    if (file.text(fmt::format("CTYPE{}", axis)) != "STOKES") continue;
    // A plane cut from a cube may keep the cube's CRVAL, with CRPIX moved.
    stokes = stokes_of(card(fmt::format("CRVAL{}", axis)) +
                       (1 - file.number(fmt::format("CRPIX{}", axis)).value_or(1)) *
                           file.number(fmt::format("CDELT{}", axis)).value_or(1));
  }
  if (const std::string cut = file.truncation(); !cut.empty())
    throw BadInput(fmt::format("{}: the file is truncated: {}", path, cut));
  centre = {card("CRVAL1") * units::kDegree, card("CRVAL2") * units::kDegree};
  centre_x = card("CRPIX1") - 1;
  centre_y = card("CRPIX2") - 1;
  if (file.text("CTYPE1") != "RA---SIN" || file.text("CTYPE2") != "DEC--SIN")
    refuse_grid("its axes are not RA---SIN and DEC--SIN");
  const double step = step_of(file, 2, 2);
  const double skew = std::abs(step_of(file, 1, 1) + step) + std::abs(step_of(file, 1, 2)) +
                      std::abs(step_of(file, 2, 1)) +
                      std::abs(file.number("CROTA2").value_or(0) * units::kDegree * step);
  if (!(step > 0 && skew * static_cast<double>(std::max(width, height)) <= kTolerance * step))
    refuse_grid("its pixels are not square, with east to the left and north up");
  pixel = step * units::kDegree;
  // A slant projection, such as NCP, moves a pixel at radius r by slant x r^2 / 2.
  const double slant =
      std::hypot(file.number("PV2_1").value_or(0), file.number("PV2_2").value_or(0));
  const double corner = std::hypot(width, height) / 2;
  if (slant * corner * corner * pixel / 2 > kTolerance)
    refuse_grid("its SIN projection is slanted by PV2_1 or PV2_2");
  unit_ = file.text("BUNIT").value_or("");
}

void SkyImage::warn_unless_in_janskys(Host host) const {
  const std::string unit = lower_case(unit_);
  if (!unit.empty() && unit != "jy" && !unit.starts_with("jy/pix") && !unit.starts_with("jy pix"))
    host.warn(fmt::format("{} is in {}, but is taken as a model in Jy/pixel", path, unit_));
}

void SkyImage::refuse_grid(const std::string& difference) const {
  throw BadInput(fmt::format("{}: it is on another grid: {}", path, difference));
}

void SkyImage::expect_centre(SkyPosition phase_centre) const {
  const double apart = std::sqrt(-2 * source_at(centre, phase_centre).n_minus_1);
  if (!(apart <= kTolerance * pixel))
    refuse_grid(fmt::format("its CRVAL is {} from the phase centre", angle_text(apart)));
}

void SkyImage::expect_grid(SkyPosition phase_centre, int64_t size, double scale) const {
  if (width != size || height != size)
    refuse_grid(
        fmt::format("it has {} x {} pixels, and the image {} x {}", width, height, size, size));
  if (std::abs(pixel - scale) * static_cast<double>(size) > kTolerance * scale)
    refuse_grid(
        fmt::format("its pixels are {}, and the image's {}", angle_text(pixel), angle_text(scale)));
  expect_centre(phase_centre);
  if (!is_centred(kTolerance)) refuse_grid(fmt::format("its CRPIX is not {}", size / 2 + 1));
}

bool SkyImage::is_centred(double tolerance) const {
  const int64_t x = width / 2;
  const int64_t y = height / 2;
  return std::hypot(centre_x - static_cast<double>(x), centre_y - static_cast<double>(y)) <
         tolerance;
}

std::vector<double> SkyImage::pixels() const {
  std::vector<double> values(width * height);
  int any_blank = 0;
  FitsFile::open(path).call(fits_read_img_dbl, 0, 1, std::ssize(values), NAN, values.data(),
                            &any_blank);
  return values;
}

std::vector<double> SkyImage::fluxes() const {
  std::vector<double> values = pixels();
  const int64_t at =
      std::ranges::find_if_not(values, [](double value) { return std::isfinite(value); }) -
      values.begin();
  if (at < std::ssize(values))
    throw BadInput(
        fmt::format("{}: pixel ({}, {}) is not a number", path, at % width + 1, at / width + 1));
  return values;
}

}  // namespace feedhorn::imaging
