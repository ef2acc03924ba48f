// Codes to floats. Included once for each SIMD target.
#if defined(FEEDHORN_PULSAR_DECODE_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef FEEDHORN_PULSAR_DECODE_INL
#undef FEEDHORN_PULSAR_DECODE_INL
#else
#define FEEDHORN_PULSAR_DECODE_INL
#endif

#include <hwy/highway.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "pulsar/common/voltages.hpp"

HWY_BEFORE_NAMESPACE();
namespace feedhorn::pulsar::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;
using Floats = hn::ScalableTag<float>;
using Words = hn::ScalableTag<int32_t>;
inline constexpr auto kLanes = static_cast<int64_t>(hn::MaxLanes(Floats()));

/// Coding::level of code `position` in each word.
HWY_INLINE hn::Vec<Floats> levels(const Coding& coding, hn::Vec<Words> words, int position) {
  const Floats d;
  const Words w;
  const int bit = position * coding.bits;
  const int shift = coding.high_bits_first ? bit ^ (8 - coding.bits) : bit;
  if (coding.encoding == Encoding::kSigned) {
    return hn::ConvertTo(d, hn::ShiftRightSame(hn::ShiftLeftSame(words, 32 - coding.bits - shift),
                                               32 - coding.bits));
  }
  const auto codes = hn::ConvertTo(
      d, hn::And(hn::ShiftRightSame(words, shift), hn::Set(w, (1 << coding.bits) - 1)));
  if (coding.encoding == Encoding::kUnsigned) return codes;
  const auto centred =
      hn::Sub(codes, hn::Set(d, static_cast<float>(1 << (coding.bits - 1)) - 0.5F));
  // The outermost level gives the sign, and the two-bit levels' own spacing.
  const auto outer =
      hn::Set(d, coding.level(0) / (0.5F - static_cast<float>(1 << (coding.bits - 1))));
  if (coding.bits != 2) return hn::Mul(centred, outer);
  const auto is_inner = hn::Lt(hn::Abs(centred), hn::Set(d, 1));
  return hn::Mul(centred, hn::IfThenElse(is_inner, hn::Set(d, 2 * coding.level(2)), outer));
}

/// One word from every `step` bytes.
template <class Word>
HWY_INLINE hn::Vec<Words> load_words(const uint8_t* from, int64_t step) {
  std::array<Word, kLanes> gathered;
  if (step == sizeof(Word)) {
    std::memcpy(gathered.data(), from, sizeof(gathered));
  } else {
    for (int64_t i = 0; i < kLanes; ++i) std::memcpy(&gathered[i], from + i * step, sizeof(Word));
  }
  const auto words = hn::LoadU(hn::Rebind<Word, Words>(), gathered.data());
  if constexpr (sizeof(Word) == 4) {
    return words;
  } else {
    return hn::PromoteTo(Words(), words);
  }
}

/// Where one sample of all polarisations is a word. Returns how many samples it took.
template <class Word>
HWY_INLINE int64_t decode_words(const Voltages& from, int64_t channel, int polarisation,
                                Share times, float* HWY_RESTRICT to) {
  const Coding coding = from.coding;
  const uint8_t* words = from.data + from.index(channel, 0, times.first) * coding.bits / 8;
  const int64_t step = from.time_step * coding.bits / 8;
  const bool complex = from.parts == 2;
  const int64_t whole = times.count / kLanes * kLanes;
  for (int64_t i = 0; i < whole; i += kLanes) {
    const auto samples = load_words<Word>(words + i * step, step);
    if (complex) {
      hn::StoreInterleaved2(levels(coding, samples, 2 * polarisation),
                            levels(coding, samples, 2 * polarisation + 1), Floats(), to + 2 * i);
    } else {
      hn::StoreU(levels(coding, samples, polarisation), Floats(), to + i);
    }
  }
  return whole;
}

/// To [time][part].
inline void decode_series(const Voltages& from, int64_t channel, int polarisation, Share times,
                          float* HWY_RESTRICT to) {
  if (from.coding.bits == 32 && from.time_step == from.parts) {
    std::memcpy(to, from.data + 4 * from.index(channel, polarisation, times.first),
                4 * times.count * from.parts);
    return;
  }
  int64_t done = 0;
  if (from.coding.bits < 32 && from.polarisation_step == from.parts) {
    const int word_bits = from.polarisations * from.parts * from.coding.bits;
    if (word_bits == 32) done = decode_words<int32_t>(from, channel, polarisation, times, to);
    if (word_bits == 16) done = decode_words<uint16_t>(from, channel, polarisation, times, to);
    if (word_bits == 8) done = decode_words<uint8_t>(from, channel, polarisation, times, to);
  }
  for (int64_t i = done; i < times.count; ++i) {
    const int64_t index = from.index(channel, polarisation, times.first + i);
    for (int part = 0; part < from.parts; ++part) {
      to[i * from.parts + part] = from.coding.at(from.data, index + part);
    }
  }
}

/// Numbers that follow each other, from the start of a byte.
inline void decode_run(const Coding coding, const uint8_t* from, int64_t count,
                       float* HWY_RESTRICT to) {
  const Floats d;
  const int per_word = coding.bits < 8 ? 8 / coding.bits : 1;
  int64_t done = 0;
  for (; coding.bits < 32 && done + per_word * kLanes <= count; done += per_word * kLanes) {
    const uint8_t* at = from + done * coding.bits / 8;
    const auto words = coding.bits == 16 ? load_words<uint16_t>(at, 2) : load_words<uint8_t>(at, 1);
    if (per_word == 1) {
      hn::StoreU(levels(coding, words, 0), d, to + done);
    } else if (per_word == 2) {
      hn::StoreInterleaved2(levels(coding, words, 0), levels(coding, words, 1), d, to + done);
    } else if (per_word == 4) {
      hn::StoreInterleaved4(levels(coding, words, 0), levels(coding, words, 1),
                            levels(coding, words, 2), levels(coding, words, 3), d, to + done);
    } else {
      // Each byte becomes two words of four codes.
      std::array<int32_t, 2 * kLanes> halves;
      const auto high = hn::ShiftRight<4>(words);
      const auto low = hn::And(words, hn::Set(Words(), 15));
      hn::StoreInterleaved2(coding.high_bits_first ? high : low,
                            coding.high_bits_first ? low : high, Words(), halves.data());
      const int first = coding.high_bits_first ? 4 : 0;
      for (int64_t half = 0; half < 2; ++half) {
        const auto four = hn::LoadU(Words(), halves.data() + half * kLanes);
        hn::StoreInterleaved4(levels(coding, four, first), levels(coding, four, first + 1),
                              levels(coding, four, first + 2), levels(coding, four, first + 3), d,
                              to + done + half * 4 * kLanes);
      }
    }
  }
  if (coding.bits == 32) {
    std::memcpy(to, from, 4 * count);
    return;
  }
  for (; done < count; ++done) to[done] = coding.at(from, done);
}

/// To [polarisation][channel].
inline void decode_spectrum(const Spectra& from, int64_t time, float* HWY_RESTRICT to) {
  const int64_t count = from.columns();
  decode_run(from.coding, from.data + time * from.row_bytes(), count, to);
  if (from.scales == nullptr) return;
  for (int64_t i = 0; i < count; ++i) to[i] = to[i] * from.scales[i] + from.offsets[i];
}

}  // namespace feedhorn::pulsar::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
