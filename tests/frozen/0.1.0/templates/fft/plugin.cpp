// Fourier transforms on the CPU. feedhorn/interfaces/fft.h gives the rules.
#include <complex>
#include <memory>
#include <vector>

#include "feedhorn/fft.hpp"
#include "feedhorn/units.hpp"

using namespace feedhorn;
using Complex = std::complex<double>;

// One axis, by a plain mixed-radix algorithm. This is the part to replace.
class Line {
 public:
  Line(int64_t length, double sign) {
    for (int64_t i = 0; i < length; ++i)
      roots_.push_back(std::polar(1.0, sign * units::kTurn * i / length));
  }

  void transform(Complex* values, int64_t stride) const {
    std::vector<Complex> result(roots_.size());
    std::vector<Complex> scratch(roots_.size());
    split(values, stride, std::ssize(roots_), result.data(), scratch.data());
    for (size_t i = 0; i < result.size(); ++i) values[i * stride] = result[i];
  }

 private:
  void split(const Complex* from, int64_t stride, int64_t length, Complex* to,
             Complex* scratch) const {
    *to = *from;
    if (length == 1) return;
    int64_t radix = 2;
    while (length % radix != 0) ++radix;
    const int64_t part = length / radix;
    for (int64_t r = 0; r < radix; ++r)
      split(from + r * stride, stride * radix, part, scratch + r * part, to);
    const int64_t step = std::ssize(roots_) / length;
    for (int64_t k = 0; k < length; ++k) {
      to[k] = 0;
      for (int64_t r = 0; r < radix; ++r)
        to[k] += scratch[r * part + k % part] * roots_[r * k % length * step];
    }
  }

  std::vector<Complex> roots_;
};

// Unpacks each transform of a batch into a whole complex array, and packs the result again.
class Transform {
 public:
  explicit Transform(const fh_fft_spec& spec) : spec_(spec), last_(spec.shape[spec.rank - 1]) {
    const bool forward = spec.kind == FH_FFT_FORWARD || spec.kind == FH_FFT_REAL_TO_COMPLEX;
    for (int axis = 0; axis < spec.rank; ++axis) {
      lines_.emplace_back(spec.shape[axis], forward ? -1 : 1);
      points_ *= spec.shape[axis];
    }
  }

  // Several threads may call it at once.
  void execute(void* input, void* output) const {
    spec_.bits == 32 ? run(static_cast<float*>(input), static_cast<float*>(output))
                     : run(static_cast<double*>(input), static_cast<double*>(output));
  }

 private:
  template <class Real>
  void run(const Real* input, Real* output) const {
    const bool from_real = spec_.kind == FH_FFT_REAL_TO_COMPLEX;
    const bool to_real = spec_.kind == FH_FFT_COMPLEX_TO_REAL;
    std::vector<Complex> values(points_);
    for (int64_t item = 0; item < spec_.batch; ++item) {
      visit(item, spec_.input_stride, spec_.input_distance, to_real, [&](int64_t i, int64_t at) {
        values[i] = from_real ? Complex(input[at]) : Complex(input[2 * at], input[2 * at + 1]);
      });
      transform_axes(values, to_real);
      visit(item, spec_.output_stride, spec_.output_distance, from_real,
            [&](int64_t i, int64_t at) {
              output[to_real ? at : 2 * at] = values[i].real();
              if (!to_real) output[2 * at + 1] = values[i].imag();
            });
    }
  }

  // Calls action(index in the whole array, index in the caller's) for each stored element.
  template <class Action>
  void visit(int64_t item, int64_t stride, int64_t distance, bool halved, Action action) const {
    const int64_t kept = halved ? last_ / 2 + 1 : last_;
    const int64_t stored = points_ / last_ * kept;
    const int64_t first = item * (distance == 0 ? stored * stride : distance);
    for (int64_t i = 0; i < stored; ++i) action(i / kept * last_ + i % kept, first + i * stride);
  }

  void transform_axes(std::vector<Complex>& values, bool halved) const {
    int64_t block = points_;
    for (int axis = 0; axis < spec_.rank; ++axis) {
      const int64_t stride = block / spec_.shape[axis];
      for (Complex* start = values.data(); start != values.data() + points_; start += block) {
        // Once the other axes are done, each row of a real signal's spectrum is Hermitian.
        if (halved && axis == spec_.rank - 1) {
          for (int64_t k = last_ / 2 + 1; k < last_; ++k) start[k] = std::conj(start[last_ - k]);
        }
        for (int64_t i = 0; i < stride; ++i) lines_[axis].transform(start + i, stride);
      }
      block = stride;
    }
  }

  fh_fft_spec spec_;
  int64_t last_;
  int64_t points_ = 1;
  std::vector<Line> lines_;
};

class Plugin {
 public:
  using Plan = Transform;

  // With a negative priority it is used only when it is named.
  static Description describe() {
    return {.name = "template-name",
            .role = "fft",
            .summary = "A plain mixed-radix FFT in double precision",
            .priority = -1};
  }

  Plugin(Host /*host*/, const Value& /*parameters*/) {}

  std::unique_ptr<Plan> plan(const fh_fft_spec& spec) const { return std::make_unique<Plan>(spec); }
};

FEEDHORN_PLUGIN(Plugin, Fft)
