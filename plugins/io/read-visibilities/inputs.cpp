#include "inputs.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <cfloat>
#include <cmath>
#include <set>

#include "common/ranks.hpp"
#include "common/sky_text.hpp"
#include "common/text.hpp"

namespace feedhorn {
namespace {

/// The parallel hand that the user takes for Stokes I, or "".
std::string lone_hand(const Value& words) {
  const std::string word = words.items().size() == 1 ? upper_case(words.items()[0].text()) : "";
  return word == "RR" || word == "LL" || word == "XX" || word == "YY" ? word : "";
}

/// "IQ" and "I,Q" are the same.
std::vector<std::string> parse_stokes(const Value& words) {
  if (!lone_hand(words).empty()) return {"I"};
  std::vector<std::string> names;
  for (const Value& word : words.items()) {
    for (const unsigned char letter : word.text().empty() ? "?" : word.text()) {
      const std::string name(1, static_cast<char>(std::toupper(letter)));
      if (name.find_first_of("IQUV") != 0 || std::ranges::count(names, name) != 0) {
        throw BadInput(fmt::format("stokes: expected each of I, Q, U and V at most once, got '{}'",
                                   word.text()));
      }
      names.push_back(name);
    }
  }
  return names;
}

/// Channels that a window lacks are left out, since windows differ in length.
std::vector<int64_t> choose_channels(const Value& ranges, int64_t stored) {
  std::set<int64_t> chosen;
  for (int64_t c = 0; ranges.is_null() && c < stored; ++c) chosen.insert(c);
  for (const Value& range : ranges.items()) {
    const std::string& text = range.text();
    const size_t dash = text.find_first_of("-~");
    const auto number = [&](const std::string& digits) {
      if (digits.empty() || digits.size() > 9 ||
          digits.find_first_not_of("0123456789") != std::string::npos) {
        throw BadInput(
            fmt::format("channels: expected a number or a range such as 4-59, got '{}'", text));
      }
      return std::stoll(digits);
    };
    const int64_t first = number(text.substr(0, dash));
    const int64_t last = dash == std::string::npos ? first : number(text.substr(dash + 1));
    if (last < first) throw BadInput(fmt::format("channels: the range '{}' runs backwards", text));
    for (int64_t c = first; c <= std::min(last, stored - 1); ++c) chosen.insert(c);
  }
  return {chosen.begin(), chosen.end()};
}

double separation(const Value& a, const Value& b) {
  return std::hypot(
      std::remainder(a["ra"].real() - b["ra"].real(), units::kTurn) * std::cos(a["dec"].real()),
      a["dec"].real() - b["dec"].real());
}

class InputBuilder {
 public:
  InputBuilder(Host host, const Value& parameters)
      : host_(host),
        ranks_(host),
        parameters_(parameters),
        stokes_(parse_stokes(parameters["stokes"])),
        uv_min_(parameters["uv_min"].real()),
        uv_max_(parameters.has("uv_max") ? parameters["uv_max"].real() : DBL_MAX) {
    if (uv_min_ >= uv_max_) throw BadInput("the selection is empty: uv_min is not below uv_max");
    selection_.set("windows", parameters["spw"])
        .set("part", ranks_.rank)
        .set("parts", ranks_.count);
    for (const char* key : {"field", "column", "ra", "dec", "frequency", "channel_width"}) {
      selection_.set(key, parameters[key]);
    }
  }

  void add_file(const std::string& path) {
    const auto file = host_.open_file<VisibilityFile>(path);
    const Value summary = file.select(selection_);
    if (!std::isfinite(summary["ra"].real()) ||
        !(std::abs(summary["dec"].real()) <= 90.000001 * units::kDegree)) {
      throw BadInput(path + ": the phase centre is no position on the sky");
    }
    int64_t position = 0;
    for (const Value& window : summary["windows"].items())
      add_window(path, file, position++, window);
    longest_ = ranks_.reduced(longest_, FH_MAX);
    if (first_.is_null()) {
      first_ = summary;
      describe(path, summary);
    }
    if ((summary["frame"].text() == "B1950") != (first_["frame"].text() == "B1950")) {
      throw BadInput(path +
                     ": its coordinates are for another equinox than those of the first input");
    }
    // A hundredth of a fringe on the longest baseline.
    if (const double apart = separation(summary, first_); apart * longest_ > 0.01) {
      throw BadInput(fmt::format(
          "{}: its phase centre is {} from that of the first input; inputs must share one", path,
          angle_text(apart)));
    }
  }

  Inputs finish() {
    shortest_ = ranks_.reduced(shortest_, FH_MIN);
    for (const char* key : {"source", "telescope", "observer", "frame", "ra", "dec", "start_time",
                            "dish_diameter", "field", "column"}) {
      inputs_.header.set(key, first_[key]);
    }
    if (uv_min_ > 0 || parameters_.has("uv_max")) origin_ += ", within uv_min and uv_max";
    inputs_.header.set("origin", origin_)
        .set("stokes", stokes_)
        .set("frequency", (lowest_ + highest_) / 2)
        .set("bandwidth", highest_ - lowest_)
        .set("channel_frequencies", std::vector(channels_.begin(), channels_.end()))
        .set("shortest_baseline", std::max(shortest_, uv_min_))
        .set("longest_baseline", std::min(longest_, uv_max_));
    return std::move(inputs_);
  }

 private:
  void describe(const std::string& path, const Value& summary) {
    origin_ = path;
    if (parameters_["path"].items().size() > 1) origin_ += " and the other inputs";
    std::vector<int64_t> fields;
    for (const Value& field : summary["fields"].items()) fields.push_back(field.integer());
    if (fields.size() < 2) return;
    origin_ +=
        fmt::format(", field {} (of {})", summary["field"].integer(), fmt::join(fields, ", "));
    if (!selection_.has("field")) host_.warn("reading " + origin_ + "; choose another with field=");
  }

  StokesFormula formula_for(const std::string& stokes, const std::vector<std::string>& correlations,
                            const std::string& where) const {
    const std::string hand = lone_hand(parameters_["stokes"]);
    const std::optional<StokesFormula> formula =
        hand.empty() ? find_formula(stokes[0], correlations) : find_hand(hand, correlations);
    if (formula) return *formula;
    throw BadInput(
        fmt::format("{}: the correlations {} do not give Stokes {}{}", where,
                    fmt::join(correlations, " "), hand.empty() ? stokes : hand,
                    stokes == "I" ? "; stokes=RR, LL, XX or YY takes one hand for I" : ""));
  }

  void add_window(const std::string& path, const VisibilityFile& file, int64_t position,
                  const Value& window) {
    const std::string where = fmt::format("{}, spw {}", path, window["id"].integer());
    const std::vector<Value>& stored = window["frequencies"].items();
    std::vector<std::string> correlations;
    for (const Value& name : window["correlations"].items()) correlations.push_back(name.text());
    InputWindow input{file,
                      position,
                      window["rows"].integer(),
                      {std::ssize(stored),
                       std::ssize(correlations),
                       choose_channels(parameters_["channels"], std::ssize(stored)),
                       {},
                       uv_min_,
                       uv_max_},
                      {}};
    if (input.filter.channels.empty() ||
        ranks_.reduced(static_cast<double>(input.rows), FH_MAX) == 0)
      return;
    for (const std::string& name : stokes_)
      input.formulas.push_back(formula_for(name, correlations, where));
    const double half_width = window["channel_width"].real() / 2;
    for (const int64_t channel : input.filter.channels) {
      const double frequency = stored[channel].real();
      if (!(frequency > 0) || !std::isfinite(frequency + half_width)) {
        throw BadInput(fmt::format(
            "{}: channel {} is at {} Hz, and {} Hz wide; leave it out with channels=", where,
            channel, frequency, 2 * half_width));
      }
      input.filter.frequencies.push_back(frequency);
      channels_.insert(frequency);
      lowest_ = std::min(lowest_, frequency - half_width);
      highest_ = std::max(highest_, frequency + half_width);
      if (window["longest_baseline"].real() == 0) continue;  // all flagged
      shortest_ =
          std::min(shortest_, window["shortest_baseline"].real() * frequency / units::kLightSpeed);
      longest_ =
          std::max(longest_, window["longest_baseline"].real() * frequency / units::kLightSpeed);
    }
    if (input.rows > 0) inputs_.windows.push_back(std::move(input));
  }

  Host host_;
  Ranks ranks_;
  const Value& parameters_;
  std::vector<std::string> stokes_;
  double uv_min_, uv_max_;
  Value selection_;
  Value first_;
  std::string origin_;  ///< which data these are, for messages
  Inputs inputs_;
  std::set<double> channels_;
  double lowest_ = DBL_MAX, highest_ = 0;
  double shortest_ = DBL_MAX, longest_ = 0;
};

}  // namespace

Inputs open_inputs(Host host, const Value& parameters) {
  InputBuilder builder(host, parameters);
  for (const Value& path : parameters["path"].items()) builder.add_file(path.text());
  return builder.finish();
}

}  // namespace feedhorn
