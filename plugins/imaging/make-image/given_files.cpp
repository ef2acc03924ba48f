// The mask, models and outliers that make-image is given.
#include <fmt/format.h>

#include <algorithm>

#include "imaging/sky/source_list.hpp"
#include "setup.hpp"

namespace feedhorn::imaging {
namespace {

constexpr int64_t kOutlierSide = 64;
constexpr size_t kMostOutliers = 1000;

}  // namespace

// A model is read whole before any output is renamed, so a run may replace its own model.
void Setup::open_files(Host host) {
  if (parameters.has("mask")) {
    host.protect_input(parameters["mask"].text());
    mask.emplace(parameters["mask"].text()).expect_grid(centre, grid.width, grid.pixel);
  }
  for (const Value& path : parameters["model"].items()) add_model(host, path.text());
  for (const auto& [stokes, images] : models) {
    if (images.size() > 1 && images.size() != bins.size())
      throw BadInput(fmt::format("model: there are {} files of Stokes {} for {} frequency bins",
                                 images.size(), stokes, bins.size()));
  }
  if (parameters.has("outliers")) add_outliers(host, parameters["outliers"].text());
}

void Setup::add_model(Host host, const std::string& path) {
  std::string stokes = "I";
  if (SkyImage::is_fits(path)) {
    const SkyImage model(path);
    model.expect_grid(centre, grid.width, grid.pixel);
    model.warn_unless_in_janskys(host);
    models[stokes = model.stokes].push_back(model);
  } else {
    const std::vector<Source> sources = read_source_list(host, path, centre);
    for (const Source& source : sources) {
      const auto [x, y] = nearest_pixel(grid, source);
      const Source snapped = source_of(grid, x, y);
      const bool fits =
          source.major == 0 || (source.major == source.minor && fields[0].holds(x, y) &&
                                source.major >= 2 * grid.pixel &&
                                source.major <= grid.pixel * static_cast<double>(grid.width));
      if (!fits || !(std::hypot(source.l - snapped.l, source.m - snapped.m,
                                source.n_minus_1 - snapped.n_minus_1) < 0.01 * grid.pixel))
        throw BadInput(fmt::format(
            "{}: it is on another grid: source {} is no point or round Gaussian on a pixel", path,
            &source - sources.data() + 1));
      listed_model.push_back(source);
    }
  }
  if (std::ranges::count(input["stokes"].items(), Value(stokes)) == 0)
    throw BadInput(
        fmt::format("{}: this is a model of Stokes {}, which is not being imaged", path, stokes));
}

// Bright sources come first, so that they are the ones in the middle of a field.
void Setup::add_outliers(Host host, const std::string& path) {
  host.protect_input(path);
  std::vector<Source> sources = read_source_list(host, path, centre);
  const double frequency = input["frequency"].real();
  std::ranges::sort(sources, std::greater(),
                    [&](const Source& source) { return std::abs(source.spectrum.at(frequency)); });
  for (const Source& source : sources) {
    if (source.n_minus_1 <= -0.99) continue;
    const auto [x, y] = nearest_pixel(grid, source);
    if (std::ranges::any_of(fields,
                            [x = x, y = y](const Window& field) { return field.holds(x, y); }))
      continue;
    if (fields.size() > kMostOutliers)
      throw BadInput(
          fmt::format("{}: its sources need more than {} outlier fields", path, kMostOutliers));
    fields.push_back({x - kOutlierSide / 2, y - kOutlierSide / 2, kOutlierSide, kOutlierSide});
  }
}

}  // namespace feedhorn::imaging
