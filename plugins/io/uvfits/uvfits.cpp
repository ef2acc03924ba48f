#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <set>

#include "common/portable.hpp"
#include "common/sky_text.hpp"
#include "feedhorn/format.hpp"
#include "feedhorn/visibility_file.hpp"
#include "header.hpp"
#include "io/selection.hpp"

namespace feedhorn::uvfits {
namespace {

/// A whole number from a parameter that may hold anything.
int64_t whole(double value) {
  return std::abs(value) < 1e15 ? static_cast<int64_t>(std::floor(value)) : -1;
}

class Uvfits {
 public:
  static Description describe() {
    return {.name = "uvfits",
            .role = "format",
            .summary = "Visibilities in random-groups FITS",
            .priority = 10,
            .file_begins = "SIMPLE  ="};
  }

  Uvfits(Host host, const Value& parameters)
      : host_(host), path_(parameters["path"].text()), header_(FitsFile::open(path_)) {}

  Value inspect() const {
    const FitsFile file = FitsFile::open(path_);
    const Axis frequency = header_.axis("FREQ");
    const std::string cut = file.truncation();
    const std::string obstacle = header_.obstacle();
    return Value::map({{"telescope", header_.telescope},
                       {"source", header_.source},
                       {"date", file.text("DATE-OBS").value_or("")},
                       {"ra_deg", header_.axis("RA").reference_value},
                       {"dec_deg", header_.axis("DEC").reference_value},
                       {"frame", header_.frame},
                       {"rows", header_.groups},
                       {"windows", header_.axis("IF").length},
                       {"channels", frequency.length},
                       {"first_frequency_hz", frequency.at(0)},
                       {"channel_width_hz", frequency.step},
                       {"correlations", header_.correlations()},
                       {"truncated", cut.empty() ? Value() : cut},
                       {"not_readable", obstacle.empty() ? Value() : obstacle}});
  }

  Value select(const Value& selection) {
    const FitsFile file = FitsFile::open(path_);
    if (const std::string cut = file.truncation(); !cut.empty())
      refuse("the file is truncated: " + cut);
    if (const std::string obstacle = header_.obstacle(); !obstacle.empty()) refuse(obstacle);
    refuse_column(path_, selection);
    refuse_overrides(path_, selection);
    const std::map<int64_t, Share> spans = find_fields(file);
    std::set<int64_t> fields;
    for (const auto& [id, span] : spans) fields.insert(id);
    const int64_t field = choose_field(path_, selection, fields);
    const Scan scan = scan_rows(file, field, spans.at(field), selection);
    Value summary = Value::map({{"field", field},
                                {"fields", std::vector(fields.begin(), fields.end())},
                                {"source", header_.source},
                                {"telescope", header_.telescope},
                                {"observer", header_.observer},
                                {"frame", header_.frame},
                                {"start_time", scan.start_time},
                                {"ra", header_.axis("RA").reference_value * units::kDegree},
                                {"dec", header_.axis("DEC").reference_value * units::kDegree}});
    std::vector<double> offsets = window_offsets(file, scan.setup);
    if (fields.size() > 1 || (summary["ra"].real() == 0 && summary["dec"].real() == 0)) {
      const bool found = read_source_table(file, field, summary, offsets);
      if (!found && fields.size() > 1)
        refuse(fmt::format("no AIPS SU table gives the position of field {}", field));
    }
    if (header_.ncp_coordinates)
      host_.warn(path_ + ": its uvw are labelled NCP, but are taken as they are, as for SIN");
    if (file.find_table("AIPS FG") && file.number("NAXIS2").value_or(0) > 0) {
      host_.warn(path_ + ": its AIPS FG flag table is not applied");
    }

    std::set<int64_t> present;
    for (int64_t id = 0; id < std::ssize(offsets); ++id) present.insert(id);
    const std::set<int64_t> chosen = choose_windows(path_, selection, present);
    windows_.assign(chosen.begin(), chosen.end());
    const Axis axis = header_.axis("FREQ");
    Value windows = Value::list();
    for (const int64_t id : windows_) {
      std::vector<double> frequencies;
      for (int64_t c = 0; c < axis.length; ++c) frequencies.push_back(axis.at(c) + offsets[id]);
      windows.push_back(window_summary(id, std::ssize(rows_), frequencies, axis.step,
                                       header_.correlations(), scan.baselines));
    }
    return summary.set("windows", windows);
  }

  void read(const fh_raw_rows& request) const {
    with_precision(request.bits, [&]<class Real>(Real) { read_as<Real>(request); });
  }

 private:
  struct Scan {
    BaselineRange baselines;
    double start_time = 0;
    int64_t setup = 1;
  };

  [[noreturn]] void refuse(const std::string& cause) const { throw BadInput(path_ + ": " + cause); }

  /// Calls visit(group, its random parameters) for some groups.
  template <class Visit>
  void for_each_group(const FitsFile& file, Share groups, const Visit& visit) const {
    std::vector<double> parameters(header_.parameter_count);
    for (int64_t group = groups.first; group < groups.end(); ++group) {
      file.call(fits_read_grppar_dbl, group + 1, 1, header_.parameter_count, parameters.data());
      visit(group, parameters.data());
    }
  }

  /// From each field's first group to its last. Fields count from 0, and SOURCE from 1.
  std::map<int64_t, Share> find_fields(const FitsFile& file) const {
    const RandomParameter source = header_.parameter("SOURCE");
    if (!source && header_.groups > 0) return {{0, {0, header_.groups}}};
    std::map<int64_t, Share> fields;
    for_each_group(file, {0, header_.groups}, [&](int64_t group, const double* parameters) {
      Share& span = fields.try_emplace(field_of(source, parameters), Share{group, 0}).first->second;
      span.count = group + 1 - span.first;
    });
    return fields;
  }

  static int64_t field_of(const RandomParameter& source, const double* parameters) {
    return std::max<int64_t>(0, whole(source.of(parameters) + 0.5) - 1);
  }

  bool has_weight(const FitsFile& file, int64_t group) const {
    const Axis part = header_.axis("COMPLEX");
    if (part.length < 3) return true;
    std::vector<float> values(header_.group_values);
    file.call(fits_read_img_flt, group + 1, 1, std::ssize(values), 0.0F, values.data(), nullptr);
    for (int64_t i = 0; i < std::ssize(values); ++i) {
      if (i / part.stride % part.length == 2 && values[i] > 0 && std::isfinite(values[i]))
        return true;
    }
    return false;
  }

  Scan scan_rows(const FitsFile& file, int64_t field, Share span, const Value& selection) {
    constexpr double kMjdZero = 2400000.5;
    const RandomParameter source = header_.parameter("SOURCE");
    const RandomParameter setup = header_.parameter("FREQSEL");
    const RandomParameter baseline = header_.parameter("BASELINE");
    const std::array antennas{header_.parameter("ANTENNA1"), header_.parameter("ANTENNA2")};
    const auto is_autocorrelation = [&](const double* parameters) {
      if (antennas[0] && antennas[1])
        return antennas[0].of(parameters) == antennas[1].of(parameters);
      const int64_t code = whole(baseline.of(parameters));
      return code > 65535 ? (code - 65536) / 2048 == code % 2048 : code / 256 == code % 256;
    };
    Scan scan;
    rows_.clear();
    const auto setup_of = [&](const double* parameters) {
      return setup ? whole(setup.of(parameters) + 0.5) : 1;
    };
    for_each_group(file, {span.first, 1}, [&](int64_t /*group*/, const double* parameters) {
      scan.start_time = (header_.parameter("DATE").of(parameters) - kMjdZero) * units::kDay;
      scan.setup = setup_of(parameters);
    });
    const Share own = own_part(selection, span.count);
    for_each_group(file, {span.first + own.first, own.count},
                   [&](int64_t group, const double* parameters) {
                     if (field_of(source, parameters) != field || is_autocorrelation(parameters))
                       return;
                     if (setup_of(parameters) != scan.setup)
                       refuse("the field has several frequency setups (FREQSEL); split it first");
                     scan.baselines.add_if(uvw_[0].of(parameters) * units::kLightSpeed,
                                           uvw_[1].of(parameters) * units::kLightSpeed,
                                           [&] { return has_weight(file, group); });
                     rows_.push_back(group);
                   });
    return scan;
  }

  /// The row of the current table whose `column` holds `id`, or -1.
  int64_t find_row(const FitsFile& file, const char* column, int64_t id) const {
    const int64_t rows = whole(file.number("NAXIS2").value_or(0));
    if (rows > (1 << 20)) refuse("an AIPS FQ or SU table has more than 2^20 rows");
    for (int64_t row = 0; row < rows; ++row) {
      if (file.cell_numbers(column, row) == std::vector{static_cast<double>(id)}) return row;
    }
    return -1;
  }

  std::vector<double> window_offsets(const FitsFile& file, int64_t setup) const {
    const int64_t count = header_.axis("IF").length;
    if (!file.find_table("AIPS FQ")) {
      if (count > 1) refuse("it has several IFs but no AIPS FQ table; it may be truncated");
      return {0};
    }
    const int64_t row = std::max<int64_t>(0, find_row(file, "FRQSEL", setup));
    std::vector<double> offsets = file.cell_numbers("IF FREQ", row);
    if (std::ssize(offsets) < count) refuse("its AIPS FQ table lacks the frequencies of some IFs");
    offsets.resize(count);
    const Axis frequency = header_.axis("FREQ");
    for (const double width : file.cell_numbers("CH WIDTH", row)) {
      if (frequency.length > 1 && std::abs(width / frequency.step - 1) > 1e-3) {
        host_.warn(path_ +
                   ": CH WIDTH in AIPS FQ differs from the step of the FREQ axis, which is used "
                   "for all IFs");
      }
    }
    return offsets;
  }

  bool read_source_table(const FitsFile& file, int64_t field, Value& summary,
                         std::vector<double>& offsets) const {
    const int64_t row = file.find_table("AIPS SU") ? find_row(file, "ID. NO.", field + 1) : -1;
    if (row < 0) return false;
    const std::vector<double> ra = file.cell_numbers("RAEPO", row);
    const std::vector<double> dec = file.cell_numbers("DECEPO", row);
    if (ra.empty() || dec.empty()) return false;
    summary.set("ra", ra[0] * units::kDegree).set("dec", dec[0] * units::kDegree);
    summary.set("source", file.cell_text("SOURCE", row));
    const std::vector<double> shifts = file.cell_numbers("FREQOFF", row);
    for (size_t i = 0; i < std::min(shifts.size(), offsets.size()); ++i) offsets[i] += shifts[i];
    return true;
  }

  /// The file is opened for each request, so that a long list of inputs holds no descriptors.
  template <class Real>
  void read_as(const fh_raw_rows& request) const {
    const FitsFile file = FitsFile::open(path_);
    const Axis part = header_.axis("COMPLEX");
    const Axis hand = header_.axis("STOKES");
    const Axis channel = header_.axis("FREQ");
    const int64_t first = windows_.at(request.window) * header_.axis("IF").stride;
    std::vector<Real> stored(1 + (part.length - 1) * part.stride + (hand.length - 1) * hand.stride +
                             (channel.length - 1) * channel.stride);
    std::vector<double> parameters(header_.parameter_count);
    auto* values = static_cast<Real*>(request.values);
    auto* weights = static_cast<Real*>(request.weights);
    for (int64_t row = 0; row < request.rows; ++row) {
      const int64_t group = rows_.at(request.first_row + row) + 1;
      file.call(fits_read_grppar_dbl, group, 1, header_.parameter_count, parameters.data());
      for (int i = 0; i < 3; ++i)
        request.uvw[3 * row + i] = uvw_.at(i).of(parameters.data()) * units::kLightSpeed;
      if constexpr (sizeof(Real) == 4) {
        file.call(fits_read_img_flt, group, first + 1, std::ssize(stored), 0.0F, stored.data(),
                  nullptr);
      } else {
        file.call(fits_read_img_dbl, group, first + 1, std::ssize(stored), 0.0, stored.data(),
                  nullptr);
      }
      for (int64_t c = 0; c < channel.length; ++c) {
        for (int64_t h = 0; h < hand.length; ++h) {
          const Real* sample = &stored[c * channel.stride + h * hand.stride];
          *values++ = sample[0];
          *values++ = sample[part.stride];
          *weights++ = part.length > 2 ? sample[2 * part.stride] : 1;
        }
      }
    }
  }

  Host host_;
  std::string path_;
  Header header_;
  std::array<RandomParameter, 3> uvw_{header_.parameter("UU"), header_.parameter("VV"),
                                      header_.parameter("WW")};
  std::vector<int64_t> rows_;
  std::vector<int64_t> windows_;
};

}  // namespace
}  // namespace feedhorn::uvfits

FEEDHORN_PLUGIN(feedhorn::uvfits::Uvfits, feedhorn::Format, feedhorn::VisibilityFile)
