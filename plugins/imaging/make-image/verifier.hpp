// Measures an image's error against direct sums at random pixels.
#pragma once

#include <cmath>
#include <set>
#include <vector>

#include "common/random.hpp"
#include "feedhorn/kinds.hpp"
#include "gridder/direct/sums.hpp"

namespace feedhorn::imaging {

class Verifier {
 public:
  Verifier(const Context& context, const fh_image_grid& grid, int64_t count) : context_(context) {
    constexpr int64_t kTriesForEach = 100;  // most of the image may be off the sky
    const int64_t total = grid.width * grid.height;
    count = std::min(count, total);
    std::set<int64_t> tried;
    for (int64_t i = 0; std::ssize(pixels_) < count && i < count * kTriesForEach; ++i) {
      const auto pixel = static_cast<int64_t>(random_bits(1, i) % total);
      direct::Direction direction{};
      if (!tried.insert(pixel).second || !direct::pixel_direction(grid, pixel, direction)) continue;
      pixels_.push_back(pixel);
      directions_.push_back(direction);
    }
    dirty_.resize(pixels_.size());
    psf_.resize(pixels_.size());
  }

  void add(const Visibilities& data) {
    const Phase timer(context_.host, "verify");
    direct::add_image_sums(context_, data.bits(), data.block(), data.values.raw(), directions_,
                           dirty_.data());
    direct::add_image_sums(context_, data.bits(), data.block(), nullptr, directions_, psf_.data());
  }

  /// Of images that have been divided by the sum of the weights.
  Value errors(const Tensor& dirty, const Tensor& psf, double sum_of_weights) const {
    return Value::map({{"pixels", pixels_.size()},
                       {"relative_l2_error", error(dirty, dirty_, sum_of_weights)},
                       {"psf_relative_l2_error", error(psf, psf_, sum_of_weights)}});
  }

 private:
  double error(const Tensor& image, const std::vector<double>& sums, double sum_of_weights) const {
    double wrong = 0;
    double whole = 0;
    for (size_t i = 0; i < pixels_.size(); ++i) {
      const double value = with_precision(image.type().bits, [&]<class Real>(Real) -> double {
        return context_.device.download(image.data<Real>() + pixels_[i], 1)[0];
      });
      wrong += std::pow(value * sum_of_weights - sums[i], 2);
      whole += sums[i] * sums[i];
    }
    return wrong == 0 ? 0 : std::sqrt(wrong / whole);
  }

  Context context_;
  std::vector<int64_t> pixels_;
  std::vector<direct::Direction> directions_;
  std::vector<double> dirty_, psf_;
};

}  // namespace feedhorn::imaging
