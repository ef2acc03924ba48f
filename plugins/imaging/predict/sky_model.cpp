#include "sky_model.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "common/figures.hpp"
#include "common/sky_text.hpp"
#include "imaging/sky/source_list.hpp"

namespace feedhorn::imaging {

SkyModel::SkyModel(Host host, const std::string& path, SkyPosition centre, int bits) {
  host.protect_input(path);
  if (!SkyImage::is_fits(path)) {
    listed_ = read_source_list(host, path, centre);
    count = std::ssize(listed_);
    return;
  }
  const SkyImage& image = image_.emplace(path);

  image.expect_centre(centre);
  if (image.stokes != "I")
    throw BadInput(path + ": this is a model of Stokes " + image.stokes +
                   ", and only I can be predicted");
  image.warn_unless_in_janskys(host);
  pixels = image.fluxes();
  count = std::ssize(pixels) - std::ranges::count(pixels, 0.0);
  if (image.is_centred())
    grid = {sizeof(fh_image_grid), bits, image.width, image.height, image.pixel};
}

std::vector<Source> SkyModel::sources(double least) const {
  std::vector<Source> found = listed_;
  for (int64_t y = 0; image_ && y < image_->height; ++y) {
    for (int64_t x = 0; x < image_->width; ++x) {
      const double flux = pixels[y * image_->width + x];
      const double l = (image_->centre_x - static_cast<double>(x)) * image_->pixel;
      const double m = (static_cast<double>(y) - image_->centre_y) * image_->pixel;
      if (std::abs(flux) > least && l * l + m * m < 1)
        found.emplace_back(Source::at(l, m)).spectrum.flux = flux;
    }
  }
  return found;
}

Packet SkyModel::figure(const Device& device, double frequency) const {
  constexpr int64_t kMostShown = 2000;
  std::vector<float> magnitudes = {0};
  for (const double flux : pixels) {
    if (flux != 0) magnitudes.push_back(static_cast<float>(std::abs(flux)));
  }
  const auto cut = magnitudes.begin() + std::min(kMostShown, std::ssize(magnitudes) - 1);
  std::ranges::nth_element(magnitudes, cut, std::greater());
  std::vector<Source> shown = sources(*cut);
  const auto brightness = [&](const Source& source) {
    return std::abs(source.spectrum.at(frequency));
  };
  std::ranges::sort(shown, std::greater(), brightness);
  shown.resize(std::min(kMostShown, std::ssize(shown)));
  double reach = 0;
  for (const Source& source : shown)
    reach = std::max({reach, std::abs(source.l), std::abs(source.m)});
  const AngleUnit unit = angle_unit_for(reach > 0 ? reach : units::kArcsecond);
  const double edge = reach > 0 ? 1.1 * reach / unit.radians : 1;
  std::vector<double> east;
  std::vector<double> north;
  std::vector<double> sizes;
  for (const Source& source : shown) {
    east.push_back(source.l / unit.radians);
    north.push_back(source.m / unit.radians);
    sizes.push_back(std::sqrt(brightness(source) / brightness(shown[0])));
  }
  return points_figure(
      device,
      Value::map({{"title", "Sky model"},
                  {"caption", fmt::format("The brightest {} of {} components; area shows flux.",
                                          shown.size(), count)},
                  {"x_label", fmt::format("east ({})", unit.name)},
                  {"x_range", Value::list({edge, -edge})},
                  {"y_label", fmt::format("north ({})", unit.name)},
                  {"y_range", Value::list({-edge, edge})}}),
      east, north, sizes);
}

}  // namespace feedhorn::imaging
