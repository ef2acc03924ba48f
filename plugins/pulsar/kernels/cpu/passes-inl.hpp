// The outer steps of a long transform, which split it into short ones and join those again.
// Included once for each SIMD target.
#if defined(FEEDHORN_PULSAR_PASSES_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef FEEDHORN_PULSAR_PASSES_INL
#undef FEEDHORN_PULSAR_PASSES_INL
#else
#define FEEDHORN_PULSAR_PASSES_INL
#endif

#include <numbers>

#include "pulsar/kernels/cpu/decode-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace feedhorn::pulsar::HWY_NAMESPACE {

/// A vector of complex numbers.
struct Pair {
  hn::Vec<Floats> real, imaginary;
};

/// Parts are sorted within pairs of lanes, which is cheap. That shuffles the numbers, and doing it
/// again puts them back.
HWY_INLINE Pair exchange(hn::Vec<Floats> a, hn::Vec<Floats> b) {
  return {hn::OddEven(hn::DupEven(b), a), hn::OddEven(b, hn::DupOdd(a))};
}
HWY_INLINE Pair load_pair(const Complex* from) {
  return exchange(hn::LoadU(Floats(), &from->real), hn::LoadU(Floats(), &from[kLanes / 2].real));
}
HWY_INLINE void store_pair(Pair pair, Complex* to) {
  const Pair mixed = exchange(pair.real, pair.imaginary);
  hn::StoreU(mixed.real, Floats(), &to->real);
  hn::StoreU(mixed.imaginary, Floats(), &to[kLanes / 2].real);
}

HWY_INLINE Pair plus(Pair a, Pair b) {
  return {hn::Add(a.real, b.real), hn::Add(a.imaginary, b.imaginary)};
}
HWY_INLINE Pair minus(Pair a, Pair b) {
  return {hn::Sub(a.real, b.real), hn::Sub(a.imaginary, b.imaginary)};
}
HWY_INLINE Pair times(Pair a, Pair b) {
  return {hn::MulSub(a.real, b.real, hn::Mul(a.imaginary, b.imaginary)),
          hn::MulAdd(a.real, b.imaginary, hn::Mul(a.imaginary, b.real))};
}

/// The forward transform of 2, 4 or 8 points.
template <size_t kRadix>
HWY_INLINE std::array<Pair, kRadix> butterfly(const std::array<Pair, kRadix>& x) {
  if constexpr (kRadix == 1) {
    return x;
  } else {
    constexpr size_t kHalf = kRadix / 2;
    const auto root = hn::Set(Floats(), std::numbers::sqrt2_v<float> / 2);
    std::array<Pair, kHalf> even;
    std::array<Pair, kHalf> odd;
#pragma GCC unroll 4
    for (size_t i = 0; i < kHalf; ++i) {
      even[i] = plus(x[i], x[i + kHalf]);
      Pair d = minus(x[i], x[i + kHalf]);
      const size_t eighths = i * 8 / kRadix;
      if (eighths % 2 == 1) {
        d = {hn::Mul(hn::Add(d.real, d.imaginary), root),
             hn::Mul(hn::Sub(d.imaginary, d.real), root)};
      }
      odd[i] = eighths >= 2 ? Pair{d.imaginary, hn::Neg(d.real)} : d;
    }
    even = butterfly(even);
    odd = butterfly(odd);
    std::array<Pair, kRadix> result;
#pragma GCC unroll 8
    for (size_t i = 0; i < kRadix; ++i) result[i] = i % 2 == 0 ? even[i / 2] : odd[i / 2];
    return result;
  }
}

/// `roots` is exp(-2 pi i k / (radix length)) for k below `length`. Joining is the transpose of
/// splitting, with real and imaginary parts swapped.
template <size_t kRadix, bool kJoin>
HWY_INLINE void pass(Complex* data, int64_t length, const Complex* roots) {
  for (int64_t at = 0; at < length; at += kLanes) {
    std::array<Pair, kRadix> turns;
    std::array<Pair, kRadix> x;
    turns[1] = load_pair(roots + at);
#pragma GCC unroll 8
    for (size_t i = 0; i < kRadix; ++i) {
      if (i > 1) turns[i] = times(turns[i / 2], turns[i - i / 2]);
      const Pair read = load_pair(data + i * length + at);
      x[i] = kJoin ? Pair{read.imaginary, read.real} : read;
      if (kJoin && i > 0) x[i] = times(x[i], turns[i]);
    }
    x = butterfly(x);
#pragma GCC unroll 8
    for (size_t i = 0; i < kRadix; ++i) {
      const Pair y = !kJoin && i > 0 ? times(x[i], turns[i]) : x[i];
      store_pair(kJoin ? Pair{y.imaginary, y.real} : y, data + i * length + at);
    }
  }
}

/// After a split, the transform of part q of `length` points holds the bins q, q + radix, ...
inline void outer_pass(bool join, int radix, Complex* data, int64_t length, const Complex* roots) {
  if (radix == 8)
    return join ? pass<8, true>(data, length, roots) : pass<8, false>(data, length, roots);
  if (radix == 4)
    return join ? pass<4, true>(data, length, roots) : pass<4, false>(data, length, roots);
  return join ? pass<2, true>(data, length, roots) : pass<2, false>(data, length, roots);
}

}  // namespace feedhorn::pulsar::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
