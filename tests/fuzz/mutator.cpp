// Adds to libFuzzer's mutations what breaks headers most often: extreme numbers, put in place.
#include <algorithm>
#include <array>
#include <cfloat>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <random>
#include <string>
#include <string_view>

namespace {

constexpr std::array kTexts{"0",          "-1",
                            "1",          "2",
                            "3",          "7",
                            "999",        "65536",
                            "1048576",    "2147483647",
                            "4294967297", "4503599627370496",
                            "1E18",       "9223372036854775807",
                            "1E38",       "1E308",
                            "-1E308",     "1E-12",
                            "1E-308",     "0.5"};
constexpr std::array kReals{0.0,  -1.0,    1e-300,   1e-9,     1e9,
                            1e19, DBL_MAX, -DBL_MAX, HUGE_VAL, double{NAN}};
constexpr std::array<int64_t, 7> kIntegers{0,         -1,        1 << 20,  INT32_MAX,
                                           INT32_MIN, INT64_MAX, INT64_MIN};

using Random = std::minstd_rand;

template <class Choices>
auto any_of(const Choices& choices, Random& random) {
  return choices.at(random() % choices.size());
}

/// Spaces beside the number give or take the room, so that fixed columns stay.
void replace_number(std::string& text, Random& random) {
  constexpr std::string_view kNumber = "0123456789.+-Ee";
  size_t at = text.find_first_of("0123456789", random() % text.size());
  if (at == std::string::npos) return;
  at = text.find_last_not_of(kNumber, at) + 1;
  size_t end = std::min(text.find_first_not_of(kNumber, at), text.size());
  std::string number = any_of(kTexts, random);
  while (end - at < number.size() && text.compare(end, 2, "  ") == 0) ++end;
  number.resize(std::max(number.size(), end - at), ' ');
  text.replace(at, end - at, number);
}

template <class T>
void overwrite(std::string& text, T value, Random& random) {
  std::array<char, sizeof(T)> bytes{};
  std::memcpy(bytes.data(), &value, sizeof(T));
  if (random() % 4 == 0) std::ranges::reverse(bytes);
  size_t at = random() % text.size();
  if (random() % 2 == 0) at -= at % sizeof(T);
  text.replace(at, sizeof(T), bytes.data(), sizeof(T));
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): libFuzzer's names
extern "C" size_t LLVMFuzzerMutate(char* data, size_t size, size_t most);

extern "C" size_t LLVMFuzzerCustomMutator(char* data, size_t size, size_t most, unsigned seed) {
  Random random(seed);
  const auto kind = random() % 12;
  if (size == 0 || kind > 6) return LLVMFuzzerMutate(data, size, most);
  std::string text(data, size);
  if (kind == 0) {
    overwrite(text, any_of(kReals, random), random);
  } else if (kind == 1) {
    overwrite(text, any_of(kIntegers, random), random);
  } else if (kind == 2) {
    overwrite(text, static_cast<int32_t>(any_of(kIntegers, random)), random);
  } else {
    replace_number(text, random);
  }
  return text.copy(data, most);
}
// NOLINTEND(readability-identifier-naming)
