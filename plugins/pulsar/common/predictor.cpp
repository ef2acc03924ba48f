#include "pulsar/common/predictor.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "pulsar/common/dispersion.hpp"
#include "pulsar/common/text.hpp"

namespace feedhorn::pulsar {
namespace {

constexpr double kMinute = 60;
constexpr int64_t kMostBytes = int64_t{64} << 20;
constexpr int kMostCoefficients = 64;
constexpr double kFastestSpin = 1e6;
/// TMID is rounded in the text, so blocks that are meant to touch may not quite.
constexpr double kSpanSlack = 1e-3;

/// Walks over the lines that are neither blank nor comments.
class PolycoLines {
 public:
  PolycoLines(std::string_view text, const std::string& name)
      : lines_(lines_of(text)), name_(name) {}

  /// False at the end.
  bool advance() {
    while (number_ < lines_.size()) {
      words = words_of(lines_[number_++]);
      if (!words.empty() && !words[0].starts_with('#')) return true;
    }
    words.clear();
    return false;
  }

  [[noreturn]] void refuse(const std::string& expected) const {
    throw BadInput(fmt::format("{}: line {}: not a TEMPO polyco: expected {}{}", name_, number_,
                               expected, words.empty() ? ", but the file ends" : ""));
  }

  template <class Parse>
  auto word(size_t position, const char* meaning, const Parse& parse) const {
    const auto value = position < words.size() ? parse(words[position]) : std::nullopt;
    if (!value) refuse(meaning);
    return *value;
  }
  double real(size_t position, const char* meaning) const {
    return word(position, meaning, parse_real);
  }

  std::vector<std::string_view> words;

 private:
  std::vector<std::string_view> lines_;
  const std::string& name_;
  size_t number_ = 0;
};

void parse_block(PolycoLines& lines, Predictor& predictor) {
  Polynomial& block = predictor.blocks.emplace_back();
  block.middle = lines.word(3, "name, date, UTC and TMID", Mjd::parse);
  const std::string pulsar = printable(lines.words[0]);
  if (predictor.blocks.size() > 1 && pulsar != predictor.pulsar) {
    lines.refuse(fmt::format("one pulsar, but {} follows {}", pulsar, predictor.pulsar));
  }
  predictor.pulsar = pulsar;
  // Fixed columns let a negative Doppler factor touch the DM.
  predictor.dm = lines.word(4, "the DM", [](std::string_view word) {
    return parse_real(word.substr(0, word.find('-', 1)));
  });

  lines.advance();
  // Likewise, a long site name touches the spin frequency.
  if (std::vector<std::string_view>& words = lines.words;
      words.size() > 1 && !parse_real(words[1])) {
    const size_t end = std::min(words[1].size(), words[1].find_first_not_of("+.0123456789"));
    words.insert(words.begin() + 2, words[1].substr(end));
    words[1] = words[1].substr(0, end);
  }
  const SplitNumber reference = lines.word(0, "the reference phase", parse_split);
  block.turns = reference.whole;
  block.spin = lines.real(1, "the spin frequency");
  block.span = lines.real(3, "the span") * kMinute;
  const double count = lines.real(4, "the number of coefficients");
  predictor.reference_frequency = lines.real(5, "the observing frequency") * kMegahertz;
  predictor.site = printable(lines.words[2]);
  if (block.spin <= 0 || block.spin > kFastestSpin) lines.refuse("a spin above 0, up to 1 MHz");
  if (block.span <= 0) lines.refuse("a span above 0");
  if (count < 1 || count > kMostCoefficients || count != std::floor(count)) {
    lines.refuse(fmt::format("1 to {} coefficients", kMostCoefficients));
  }

  const auto wanted = static_cast<size_t>(count);
  while (block.coefficients.size() < wanted) {
    if (!lines.advance()) lines.refuse("a coefficient");
    for (size_t i = 0; i < lines.words.size(); ++i) {
      block.coefficients.push_back(lines.real(i, "a coefficient"));
    }
  }
  // Some writers fill the last line with zeros.
  while (block.coefficients.size() > wanted && block.coefficients.back() == 0) {
    block.coefficients.pop_back();
  }
  if (block.coefficients.size() > wanted) lines.refuse(fmt::format("only {} coefficients", wanted));
  block.coefficients[0] += reference.fraction;
}

}  // namespace

Turns Polynomial::phase(Mjd time) const {
  const double minutes = (time - middle) / kMinute;
  double rest = 0;
  for (size_t k = coefficients.size(); k-- > 0;) rest = rest * minutes + coefficients[k];
  // The steady part may reach 1e11 turns, so keep what its product rounds away.
  const double seconds = time.seconds - middle.seconds;
  const double days = static_cast<double>(time.day - middle.day) * units::kDay;
  const double over_days = spin * days;
  const double whole_days = std::floor(over_days);
  rest += std::fma(spin, days, -whole_days) + spin * seconds;
  const double whole = whole_days + std::floor(rest);
  if (!(std::abs(whole) < 0x1p53)) throw BadInput("the predicted phase is beyond all bounds");
  return {turns + static_cast<int64_t>(whole), rest - std::floor(rest)};
}

double Polynomial::frequency(Mjd time) const {
  const double minutes = (time - middle) / kMinute;
  double slope = 0;
  for (size_t k = coefficients.size(); k-- > 1;) {
    slope = slope * minutes + static_cast<double>(k) * coefficients[k];
  }
  return spin + slope / kMinute;
}

Polynomial Polynomial::about(Mjd time) const {
  Polynomial moved = *this;
  const double minutes = (time - middle) / kMinute;
  std::vector<double>& terms = moved.coefficients;
  for (size_t done = 0; done + 1 < terms.size(); ++done) {
    for (size_t k = terms.size() - 1; k > done; --k) terms[k - 1] += minutes * terms[k];
  }
  const Turns at = phase(time);
  moved.middle = time;
  moved.turns = at.whole;
  terms[0] = at.fraction;
  return moved;
}

Predictor Predictor::parse_polyco(std::string_view text, const std::string& name) {
  Predictor predictor;
  predictor.origin = name;
  PolycoLines lines(text, name);
  while (lines.advance()) parse_block(lines, predictor);
  if (predictor.blocks.empty()) lines.refuse("a block");
  std::ranges::sort(predictor.blocks, [](const Polynomial& a, const Polynomial& b) {
    return a.middle - b.middle < 0;
  });
  return predictor;
}

Predictor Predictor::read_polyco(const std::string& path) {
  return parse_polyco(read_text_file(path, kMostBytes), path);
}

Predictor Predictor::of_period(Mjd epoch, double period, double derivative) {
  Predictor predictor;
  predictor.origin = "the period";
  const double curvature = -derivative / (2 * period * period) * kMinute * kMinute;
  predictor.blocks = {{epoch, 0, 1 / period, {0, 0, curvature}, kEndless}};
  return predictor;
}

Predictor Predictor::of(const Value& value) {
  Predictor predictor{value["origin"].text(), value["pulsar"].text(),    value["site"].text(),
                      value["dm"].real(),     value["frequency"].real(), {}};
  for (const Value& from : value["blocks"].items()) {
    Polynomial& block = predictor.blocks.emplace_back();
    block.middle = {from["day"].integer(), from["seconds"].real()};
    block.turns = from["turns"].integer();
    block.spin = from["spin"].real();
    block.span = from["span"].real();
    for (const Value& term : from["coefficients"].items()) {
      block.coefficients.push_back(term.real());
    }
  }
  return predictor;
}

Value Predictor::value() const {
  Value list = Value::list();
  for (const Polynomial& block : blocks) {
    Value to = Value::map();
    to.set("day", block.middle.day).set("seconds", block.middle.seconds);
    to.set("turns", block.turns).set("spin", block.spin).set("span", block.span);
    list.push_back(to.set("coefficients", block.coefficients));
  }
  Value result = Value::map();
  result.set("origin", origin).set("pulsar", pulsar).set("site", site).set("dm", dm);
  return result.set("frequency", reference_frequency).set("blocks", list);
}

const Polynomial& Predictor::nearest(Mjd time) const {
  const auto after = std::ranges::partition_point(
      blocks, [&](const Polynomial& block) { return block.middle - time < 0; });
  if (after == blocks.begin()) return *after;
  const Polynomial& before = *std::prev(after);
  if (after == blocks.end()) return before;
  // Where spans differ, the nearer block may fall short while the other covers the time.
  const bool before_covers = time - before.middle <= before.span / 2 + kSpanSlack;
  const bool after_covers = after->middle - time <= after->span / 2 + kSpanSlack;
  if (before_covers != after_covers) return before_covers ? before : *after;
  return time - before.middle <= after->middle - time ? before : *after;
}

void Predictor::require(Mjd first, Mjd last) const {
  for (Mjd time = first;;) {
    const Polynomial& block = nearest(time);
    const double reach = block.span / 2 + kSpanSlack;
    if (std::abs(time - block.middle) > reach) {
      throw BadInput(fmt::format(
          "{}: no polyco covers MJD {:.6f}; the nearest block spans {:.6f} to {:.6f}", origin,
          time.days(), (block.middle + -reach).days(), (block.middle + reach).days()));
    }
    if (last - block.middle <= reach) return;
    time = block.middle + (reach + kSpanSlack);
  }
}

Mjd Predictor::whole_turn_near(Mjd time) const {
  const Polynomial& block = nearest(time);
  const Turns here = block.phase(time);
  const Turns goal{here.whole + std::llround(here.fraction), 0};
  for (int step = 0; step < 3; ++step) {
    const double later = (goal - block.phase(time)) / block.frequency(time);
    if (!(std::abs(later) < 1e9))
      throw BadInput(fmt::format("{}: the pulsar hardly turns at MJD {:.6f}", origin, time.days()));
    time = time + later;
  }
  return time;
}

}  // namespace feedhorn::pulsar
