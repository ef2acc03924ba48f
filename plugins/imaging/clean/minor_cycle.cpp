#include "imaging/clean/minor_cycle.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace feedhorn::imaging {
namespace {

/// A longer list costs more in each iteration than a transform now and then.
constexpr int64_t kMostListedPixels = 1 << 15;
/// A scale keeps its turn until its peak has fallen to this fraction.
constexpr double kTurnEnds = 0.8;
/// A peak that grows by this factor ends the cycle, and the major cycle judges it.
constexpr double kRunaway = 1.5;
/// In sigmas: larger components keep this far from the edge.
constexpr double kBorder = 8.0 / 3;

uint16_t window_mark(size_t scale) { return static_cast<uint16_t>(2U << scale); }

}  // namespace

MinorCycle::MinorCycle(const Context& context, MinorSetup setup, const SpectralFit& fit)
    : context_(context),
      setup_(std::move(setup)),
      fit_(fit),
      marks_(context.device.array_of(std::exchange(setup_.allowed, {}))),
      weights_(context.device.array_of(
          std::vector<float>(setup_.bin_weights.begin(), setup_.bin_weights.end()))),
      residuals_(context.device.array<float>(bins() * size() * size())),
      joint_(bins() == 1 ? residuals_ : context.device.array<float>(size() * size())),
      states_(setup_.scales.size()) {}

void MinorCycle::load(const std::vector<Tensor>& residuals, std::span<const double> factors) {
  for (int64_t bin = 0; bin < bins(); ++bin) {
    scale_to_floats(context_, residuals[bin], factors[bin], residuals_.data() + bin * joint_.size(),
                    false);
    if (bins() > 1)
      scale_to_floats(context_, residuals[bin], factors[bin] * setup_.bin_weights[bin],
                      joint_.data(), bin > 0);
  }
  smoother_is_loaded_ = false;
  is_as_loaded_ = true;
  smoothed_scale_.reset();
}

void MinorCycle::add_windows(const Components& points) {
  const Window& window = setup_.window;
  std::vector<int64_t> pixels;
  for (int64_t i = 0; i < points.size(); ++i) {
    const Component point = points[i];
    if (window.holds(point.x, point.y))
      pixels.push_back((point.y - window.y) * size() + point.x - window.x);
  }
  add_mark(context_, pixels, window_mark(0), marks_.data());
  states_[0].has_windows |= !pixels.empty();
}

double MinorCycle::noise() const { return robust_noise(context_, joint_.data(), size()); }

double MinorCycle::peak() const {
  return tile_peaks(context_, {joint_.data(), size(), marks_.data(), 1, 0}, size())[0];
}

Smoother& MinorCycle::smoother() {
  if (!smoother_) {
    smoother_.emplace(context_, size(), bins(), setup_.psfs.whole);
    smoothed_ = context_.device.array<float>(joint_.size());
  }
  if (!std::exchange(smoother_is_loaded_, true)) smoother_->load(residuals_.data());
  return *smoother_;
}

Search MinorCycle::search_of(size_t scale, bool in_windows) {
  const double sigma = setup_.scales[scale].sigma;
  const bool plain = scale == 0 && is_as_loaded_;
  if (!plain && smoothed_scale_ != scale) {
    const Smoother& spectra = smoother();
    spectra.residual(setup_.bin_weights, sigma, smoothed_.data());
    smoothed_scale_ = scale;
  }
  return {plain ? joint_.data() : smoothed_.data(), size(), marks_.data(),
          static_cast<uint16_t>(in_windows ? 1 | window_mark(scale) : 1),
          std::llround(kBorder * sigma)};
}

std::vector<float> MinorCycle::measure(size_t scale, bool in_windows) {
  State& state = states_[scale];
  state.is_fresh = true;
  state.strength = 0;
  if (in_windows && !state.has_windows) return {};
  std::vector<float> tiles = tile_peaks(context_, search_of(scale, in_windows), setup_.tile_side);
  for (float& tile : tiles) {
    tile *= static_cast<float>(setup_.scales[scale].bias);
    state.strength = std::max<double>(state.strength, tile);
  }
  return tiles;
}

std::vector<float> MinorCycle::survey(bool in_windows) {
  const int64_t across = divide_up(size(), setup_.tile_side);
  std::vector<float> strongest(across * across);
  for (size_t scale = 0; scale < states_.size(); ++scale) {
    const std::vector<float> tiles = measure(scale, in_windows);
    for (size_t i = 0; i < tiles.size(); ++i) strongest[i] = std::max(strongest[i], tiles[i]);
  }
  return strongest;
}

// Strengths mostly fall, so a scale is measured again only when its old strength would win.
size_t MinorCycle::strongest_scale(bool in_windows) {
  while (true) {
    const size_t scale = std::ranges::max_element(states_, {}, &State::strength) - states_.begin();
    if (states_[scale].is_fresh) return scale;
    measure(scale, in_windows);
  }
}

Array<float> MinorCycle::values_at(const PixelList& list, size_t scale) {
  const Array<float> values = context_.device.array<float>(bins() * list.x.size());
  for (int64_t bin = 0; bin < bins(); ++bin) {
    const bool plain = scale == 0 && is_as_loaded_;
    if (!plain && bins() > 1) {
      std::vector<double> only(bins());
      only[bin] = 1;
      smoother().residual(only, setup_.scales[scale].sigma, smoothed_.data());
      smoothed_scale_.reset();
    }
    read_listed(context_, plain ? residuals_.data() + bin * joint_.size() : smoothed_.data(),
                size(), list, values.data() + bin * list.x.size());
  }
  return values;
}

// A component of a scale shows in the smoothed residual as the PSF smoothed twice.
Psfs MinorCycle::psfs_of(size_t scale) {
  if (scale == 0) return setup_.psfs;
  if (std::exchange(smoothed_psfs_scale_, scale) != scale) {
    if (smoothed_psfs_.size() == 0)
      smoothed_psfs_ = context_.device.array<float>(residuals_.size());
    for (int64_t bin = 0; bin < bins(); ++bin) {
      smoother().psf(bin, std::numbers::sqrt2 * setup_.scales[scale].sigma,
                     smoothed_psfs_.data() + bin * joint_.size());
    }
  }
  return {smoothed_psfs_.data(), static_cast<int>(size())};
}

// One divisor for all bins keeps a bin that hardly sees this scale from running away.
std::vector<float> MinorCycle::steps_for(const Psfs& psfs) const {
  double response = 0;
  for (int bin = 0; bin < bins(); ++bin) {
    const float* centre = psfs.whole_of(bin) + int64_t{psfs.size / 2} * (psfs.size + 1);
    if (setup_.bin_weights[bin] > 0)
      response = std::max<double>(response, context_.device.download(centre, 1)[0]);
  }
  std::vector<float> steps(bins() * bins());
  for (int64_t from = 0; from < bins() && response > 0; ++from) {
    std::vector<double> unit(bins());
    unit[from] = setup_.gain / response;
    const std::vector<double> fitted = fit_.smooth(unit);
    for (int64_t to = 0; to < bins(); ++to)
      steps[to * bins() + from] = static_cast<float>(fitted[to]);
  }
  return steps;
}

void MinorCycle::collect(const PixelList& list, const Array<float>& fluxes, size_t scale,
                         Components& model) {
  const Device& device = context_.device;
  const std::vector<int32_t> x = device.download(list.x.data(), list.count);
  const std::vector<int32_t> y = device.download(list.y.data(), list.count);
  const std::vector<float> found = device.download(fluxes.data(), fluxes.size());
  std::vector<int64_t> pixels;
  std::vector<double> spectrum(bins());
  for (int64_t i = 0; i < list.count; ++i) {
    for (int64_t bin = 0; bin < bins(); ++bin) spectrum[bin] = found[bin * list.x.size() + i];
    if (std::ranges::count(spectrum, 0.0) == bins()) continue;
    model.add({setup_.window.x + x[i], setup_.window.y + y[i], setup_.scales[scale].sigma,
               fit_.smooth(spectrum)});
    pixels.push_back(y[i] * size() + x[i]);
  }
  add_mark(context_, pixels, window_mark(scale), marks_.data());
  states_[scale].has_windows = true;
}

int64_t MinorCycle::clean(double level, int64_t most_iterations, bool in_windows,
                          Components& model) {
  const Device& device = context_.device;
  const double ceiling = kRunaway * states_[strongest_scale(in_windows)].strength;
  int64_t done = 0;
  while (done < most_iterations) {
    const size_t scale = strongest_scale(in_windows);
    const double strength = states_[scale].strength;
    if (!(strength > level && strength <= ceiling)) break;
    const double bias = setup_.scales[scale].bias;
    const auto wanted =
        static_cast<float>(std::max(level, states_.size() > 1 ? kTurnEnds * strength : 0) / bias);
    float floor = wanted;
    const PixelList list = pixels_above(context_, search_of(scale, in_windows), floor,
                                        static_cast<float>(strength / bias), kMostListedPixels);
    if (list.count == 0) break;
    const Array<float> values = values_at(list, scale);
    const Array<float> fluxes = device.zeroed_array<float>(values.size());
    const Psfs psfs = psfs_of(scale);
    const Array<float> steps = device.array_of(steps_for(psfs));
    const int64_t taken = run_clark_loop(
        context_, {static_cast<int>(list.x.size()), static_cast<int>(bins()), list.x.data(),
                   list.y.data(), values.data(), fluxes.data(), weights_.data(), steps.data(), psfs,
                   floor, static_cast<float>(kRunaway * strength / bias), most_iterations - done});
    done += taken;
    collect(list, fluxes, scale, model);
    if (taken == 0 || (states_.size() == 1 && floor == wanted)) break;
    smoother().subtract(list, fluxes.data(), setup_.scales[scale].sigma);
    is_as_loaded_ = false;
    smoothed_scale_.reset();
    for (State& state : states_) state.is_fresh = false;
  }
  return done;
}

}  // namespace feedhorn::imaging
