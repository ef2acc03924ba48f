#include "support/operator_case.hpp"

#include <algorithm>
#include <random>

#include "common/portable.hpp"
#include "feedhorn/gridder.hpp"
#include "feedhorn/units.hpp"

namespace feedhorn::test {
namespace {

/// Calls visit(sample, weight, exp(+2 pi i (u l + v m + w (n - 1)))) for each sample with weight.
template <class Visit>
void for_each_fringe(const OperatorCase& data, int64_t pixel, const Visit& visit) {
  const int64_t x = pixel % data.width - data.width / 2;
  const int64_t y = pixel / data.width - data.height / 2;
  const double l = -static_cast<double>(x) * data.pixel;
  const double m = static_cast<double>(y) * data.pixel;
  const double r2 = l * l + m * m;
  if (r2 >= 1) return;
  const double z = -r2 / (1 + std::sqrt(1 - r2));
  size_t sample = 0;
  for (const SampleBlock& block : data.blocks) {
    const size_t channels = block.frequencies.size();
    for (size_t i = 0; i < block.weights.size(); ++i, ++sample) {
      if (!(block.weights[i] > 0)) continue;
      const double* uvw = &block.uvw[i / channels * 3];
      const double metres = uvw[0] * l + uvw[1] * m + uvw[2] * z;
      const double turns = metres * block.frequencies[i % channels] / units::kLightSpeed;
      visit(sample, block.weights[i], std::polar(1.0, units::kTurn * turns));
    }
  }
}

/// The case on the device, with its plan.
template <class Real>
struct Planned {
  Planned(Host host, const OperatorCase& data)
      : device(host.service<Device>()), gridder(host.service<Gridder>()) {
    std::vector<fh_sample_block> blocks;
    for (const SampleBlock& block : data.blocks) {
      blocks.push_back({sizeof(fh_sample_block), std::ssize(block.uvw) / 3,
                        std::ssize(block.frequencies), keep(block.uvw), keep(block.frequencies),
                        keep(converted<Real>(block.weights))});
    }
    plan = gridder.plan(
        {sizeof(fh_image_grid), 8 * sizeof(Real), data.width, data.height, data.pixel}, blocks);
  }

  template <class T>
  T* keep(const std::vector<T>& values) {
    return static_cast<T*>(
        buffers.emplace_back(device.upload(values.data(), values.size() * sizeof(T)))->data);
  }

  /// Where each block's values begin.
  static std::vector<void*> split(const OperatorCase& data, std::complex<Real>* values) {
    std::vector<void*> starts;
    for (const SampleBlock& block : data.blocks)
      starts.push_back(std::exchange(values, values + block.weights.size()));
    return starts;
  }

  Device device;
  Gridder gridder;
  std::vector<Buffer> buffers;
  Gridder::Plan plan;
};

}  // namespace

OperatorCase OperatorCase::random(const CaseShape& shape) {
  std::mt19937_64 engine(shape.seed);
  std::uniform_real_distribution<float> unit(0, 1);
  OperatorCase data{shape.width, shape.height, shape.pixel, {}};
  for (int order = 0; order < 3; ++order) {
    SampleBlock& block = data.blocks.emplace_back();
    // The highest channel has a wavelength of one metre.
    for (int64_t c = shape.channels + order; c-- > 0;) {
      block.frequencies.push_back(
          units::kLightSpeed *
          (1 - 0.3 * static_cast<double>(c) / static_cast<double>(shape.channels + 2)));
    }
    if (order == 1) std::ranges::reverse(block.frequencies);
    if (order == 2) std::ranges::shuffle(block.frequencies, engine);
    for (int64_t row = 0; row < shape.rows / 3; ++row) {
      const bool dead = unit(engine) < shape.flagged / 2;
      for (const double reach :
           {shape.uv_reach / shape.pixel, shape.uv_reach / shape.pixel, shape.w_reach}) {
        block.uvw.push_back(dead ? NAN : reach * (2 * unit(engine) - 1));
      }
      for (size_t c = 0; c < block.frequencies.size(); ++c) {
        const float none = c % 3 == 0 ? 0 : c % 3 == 1 ? -1 : NAN;
        block.weights.push_back(dead || unit(engine) < shape.flagged / 2 ? none
                                                                         : 0.1F + unit(engine));
      }
    }
  }
  return data;
}

std::vector<double> OperatorCase::weights() const {
  std::vector<double> all;
  for (const SampleBlock& block : blocks)
    all.insert(all.end(), block.weights.begin(), block.weights.end());
  return all;
}

std::vector<Complex> OperatorCase::random_values(uint64_t seed) const {
  std::mt19937_64 engine(seed);
  std::normal_distribution<float> normal;
  std::vector<Complex> values;
  for (const double weight : weights()) {
    values.push_back(weight > 0 ? Complex{normal(engine), normal(engine)} : Complex(NAN, INFINITY));
  }
  return values;
}

std::vector<double> OperatorCase::random_image(uint64_t seed) const {
  std::mt19937_64 engine(seed);
  std::normal_distribution<float> normal;
  std::vector<double> image(width * height);
  for (double& value : image) value = normal(engine);
  return image;
}

double OperatorCase::reference_pixel(const std::vector<Complex>& values, int64_t at) const {
  double sum = 0;
  for_each_fringe(*this, at, [&](size_t sample, double weight, Complex fringe) {
    sum += weight * ((values.empty() ? 1 : values[sample]) * std::conj(fringe)).real();
  });
  return sum;
}

std::vector<double> OperatorCase::reference_image(const std::vector<Complex>& values) const {
  std::vector<double> image(width * height);
  for (int64_t at = 0; at < std::ssize(image); ++at) image[at] = reference_pixel(values, at);
  return image;
}

std::vector<Complex> OperatorCase::reference_values(const std::vector<double>& image) const {
  std::vector<Complex> values(weights().size());
  for (int64_t at = 0; at < std::ssize(image); ++at) {
    if (image[at] == 0) continue;
    for_each_fringe(*this, at, [&](size_t sample, double /*weight*/, Complex fringe) {
      values[sample] += image[at] * fringe;
    });
  }
  return values;
}

std::vector<double> OperatorCase::grid(Host host, const std::vector<Complex>& values) const {
  return with_precision(host.service<Gridder>().bits(), [&]<class Real>(Real) {
    Planned<Real> on(host, *this);
    Real* image = on.keep(std::vector<Real>(width * height, NAN));
    const std::vector<void*> starts =
        values.empty() ? std::vector<void*>()
                       : on.split(*this, on.keep(converted<std::complex<Real>>(values)));
    on.gridder.grid(on.plan, values.empty() ? nullptr : starts.data(), image);
    return converted<double>(on.device.download(image, width * height));
  });
}

std::vector<Complex> OperatorCase::degrid(Host host, const std::vector<double>& image) const {
  return with_precision(host.service<Gridder>().bits(), [&]<class Real>(Real) {
    Planned<Real> on(host, *this);
    const std::vector<std::complex<Real>> poison(weights().size(), NAN);
    std::complex<Real>* values = on.keep(poison);
    on.gridder.degrid(on.plan, on.keep(converted<Real>(image)), on.split(*this, values).data());
    return converted<Complex>(on.device.download(values, std::ssize(poison)));
  });
}

}  // namespace feedhorn::test
