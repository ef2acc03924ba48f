// Sums of delayed rows on a GPU. A thread sums 16 bytes of each row, and a warp shares the terms.
#pragma once

#include "common/launch.cuh"
#include "pulsar/search/channels/history.hpp"

namespace feedhorn::pulsar::search {

template <class T>
inline constexpr int kThreadSamples = 16 / sizeof(T);

/// The 16 bytes that begin `skip` bytes into two aligned vectors.
__device__ inline uint4 shifted(uint4 a, uint4 b, unsigned skip) {
  if (skip & 8) {
    a = {a.z, a.w, b.x, b.y};
    b = {b.z, b.w, 0, 0};
  }
  if (skip & 4) {
    a = {a.y, a.z, a.w, b.x};
    b.x = b.y;
  }
  const unsigned bits = 8 * skip;
  return {__funnelshift_r(a.x, a.y, bits), __funnelshift_r(a.y, a.z, bits),
          __funnelshift_r(a.z, a.w, bits), __funnelshift_r(a.w, b.x, bits)};
}

/// Calls add(word index, word) for each term. `rows` and the stride must be aligned to 16 bytes.
template <class T, class Add>
__device__ void for_each_term(const T* rows, int stride, const Term* terms, int count,
                              const Add& add) {
#pragma unroll 4
  for (int i = 0; i < count; ++i) {
    const int2 term = __ldg(reinterpret_cast<const int2*>(terms) + i);
    const auto* from = reinterpret_cast<const uint4*>(rows + int64_t{term.x} * stride +
                                                      (term.y & -kThreadSamples<T>));
    const uint4 words = shifted(__ldg(from), __ldg(from + 1), term.y * sizeof(T) % 16);
    add(0, words.x);
    add(1, words.y);
    add(2, words.z);
    add(3, words.w);
  }
}

/// At most 257 terms. `pairs` gets two 16-bit sums in each word.
__device__ inline void sum_rows(const uint8_t* rows, int stride, const Term* terms, int count,
                                uint32_t (&pairs)[8]) {
  uint32_t whole[4] = {};
  uint32_t odd[4] = {};
  for_each_term(rows, stride, terms, count, [&](int i, uint32_t word) {
    whole[i] += word;
    odd[i] += __byte_perm(word, 0, 0x4341);
  });
  for (int i = 0; i < 4; ++i) {
    const uint32_t even = whole[i] - (odd[i] << 8);
    pairs[2 * i] = __byte_perm(even, odd[i], 0x5410);
    pairs[2 * i + 1] = __byte_perm(even, odd[i], 0x7632);
  }
}

__device__ inline void sum_rows(const uint16_t* rows, int stride, const Term* terms, int count,
                                float (&sums)[8]) {
  uint32_t whole[4] = {};
  uint32_t odd[4] = {};
  for_each_term(rows, stride, terms, count, [&](int i, uint32_t word) {
    whole[i] += word;
    odd[i] += word >> 16;
  });
  for (int i = 0; i < 4; ++i) {
    sums[2 * i] = static_cast<float>(whole[i] - (odd[i] << 16));
    sums[2 * i + 1] = static_cast<float>(odd[i]);
  }
}

__device__ inline void sum_rows(const float* rows, int stride, const Term* terms, int count,
                                float (&sums)[4]) {
  for (float& sum : sums) sum = 0;
  for_each_term(rows, stride, terms, count,
                [&](int i, uint32_t word) { sums[i] += __uint_as_float(word); });
}

}  // namespace feedhorn::pulsar::search
