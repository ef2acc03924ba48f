// The primary header of a random-groups UVFITS file (AIPS Memo 117).
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "io/fits/fits_file.hpp"

namespace feedhorn::uvfits {

struct Axis {
  int64_t length = 1;
  int64_t stride = 0;  ///< in values of a group
  double reference_value = 0, step = 1, reference_pixel = 1;

  double at(int64_t index) const {
    return reference_value + (static_cast<double>(index) + 1 - reference_pixel) * step;
  }
};

/// A random parameter. Several of one name add up, which gives more digits than a float has.
class RandomParameter {
 public:
  void add_term(int64_t position, double scale, double zero) {
    terms_.push_back({position, scale, zero});
  }
  explicit operator bool() const { return !terms_.empty(); }

  double of(const double* group) const {
    double sum = 0;
    for (const Term& term : terms_) sum += group[term.position] * term.scale + term.zero;
    return sum;
  }

 private:
  struct Term {
    int64_t position;
    double scale, zero;
  };
  std::vector<Term> terms_;
};

class Header {
 public:
  /// Throws Unavailable for other FITS files.
  explicit Header(const FitsFile& file);

  bool has_axis(const std::string& name) const { return axes_.contains(name); }
  /// An absent axis has one element.
  Axis axis(const std::string& name) const { return has_axis(name) ? axes_.at(name) : Axis{}; }
  /// By its name without the projection: "UU" also finds "UU---SIN".
  RandomParameter parameter(const std::string& name) const;
  std::vector<std::string> correlations() const;

  /// Why the data cannot be decoded, or "".
  std::string obstacle() const;

  int64_t groups;
  int64_t parameter_count;
  int64_t group_values = 1;
  bool ncp_coordinates = false;
  std::string source, telescope, observer, frame;

 private:
  std::map<std::string, Axis> axes_;
  std::map<std::string, RandomParameter> parameters_;
  std::string oddity_;
};

}  // namespace feedhorn::uvfits
