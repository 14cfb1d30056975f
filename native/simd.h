// Vectors of the width that this library is compiled for, in GCC's and Clang's vector extensions.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <functional>
#include <limits>
#include <type_traits>
#include <utility>

#define UNROLLED _Pragma("GCC unroll 16")
#define FLAT __attribute__((always_inline))  // For a lambda
#define INLINED FLAT inline

namespace samediff {

// Tests define SAMEDIFF_EMULATE_AVX512 to run the 16-lane tiles on any processor.
#if defined(__AVX512F__) || defined(SAMEDIFF_EMULATE_AVX512)
constexpr int kLanes = 16, kRegisters = 32;
#elif defined(__AVX2__)
constexpr int kLanes = 8, kRegisters = 16;
#elif defined(__aarch64__)
constexpr int kLanes = 4, kRegisters = 32;
#else
constexpr int kLanes = 4, kRegisters = 16;
#endif

template <typename T, int Lanes>
struct VectorOf {
  typedef T Type __attribute__((vector_size(sizeof(T) * Lanes)));
};

template <typename T>
struct VectorOf<T, 1> {
  using Type = T;
};

template <int Lanes>
using Floats = typename VectorOf<float, Lanes>::Type;

template <int Lanes>
using Ints = typename VectorOf<std::int32_t, Lanes>::Type;

template <int Lanes>
Floats<Lanes> Load(const float* source) {
  Floats<Lanes> vector;
  std::memcpy(&vector, source, sizeof vector);
  return vector;
}

template <typename T, typename Vector>
void Store(T* target, Vector vector) {
  std::memcpy(target, &vector, sizeof vector);
}

constexpr float kInfinity = std::numeric_limits<float>::infinity();

// A NaN stays one.
template <typename Vector>
INLINED Vector Clamp(Vector x, float low, float high) {
  x = x < low ? low - Vector{} : x;
  return x > high ? high - Vector{} : x;
}

// b, if a is NaN.
template <typename Vector>
INLINED Vector Larger(Vector a, Vector b) {
  return a > b ? a : b;
}

// Combines all lanes, by halves.
template <int Lanes, typename Combine>
INLINED float Across(Floats<Lanes> x, Combine combine) {
  if constexpr (Lanes == 1) {
    return x;
  } else {
    Floats<Lanes / 2> halves[2];
    std::memcpy(halves, &x, sizeof x);
    return Across<Lanes / 2>(combine(halves[0], halves[1]), combine);
  }
}

// Lanes `First` and up of two vectors, in turns.
template <int First, typename Vector, int... Lane>
INLINED Vector Interleave(Vector a, Vector b, std::integer_sequence<int, Lane...>) {
  return Vector{(Lane % 2 ? b : a)[First + Lane / 2]...};
}

template <int Lanes>
INLINED void Transpose(Floats<Lanes> (&rows)[Lanes]) {
  if constexpr (Lanes > 1) {
    constexpr auto lanes = std::make_integer_sequence<int, Lanes>{};
    UNROLLED for (int round = 1; round < Lanes; round *= 2) {
      Floats<Lanes> next[Lanes];
      UNROLLED for (int i = 0; i < Lanes / 2; ++i) {
        next[2 * i] = Interleave<0>(rows[i], rows[i + Lanes / 2], lanes);
        next[2 * i + 1] = Interleave<Lanes / 2>(rows[i], rows[i + Lanes / 2], lanes);
      }
      UNROLLED for (int i = 0; i < Lanes; ++i) rows[i] = next[i];
    }
  }
}

// Calls `body` with the widest number of lanes, as a constant, that fits in a run of `size` floats.
// The run's last vector can then step back over the one before it, so no kernel needs masks.
template <int Lanes = kLanes, typename Body>
void WithLanes(std::int64_t size, Body body) {
  if constexpr (Lanes > 1) {
    if (size < Lanes) return WithLanes<(Lanes > 4 ? Lanes / 2 : 1)>(size, body);
  }
  body(std::integral_constant<int, Lanes>{});
}

// Calls `body` with the start of each vector of such a run.
template <typename Body>
INLINED void ForEachVector(std::int64_t lanes, std::int64_t size, Body body) {
  for (std::int64_t next = 0; next < size; next += lanes) body(std::min(next, size - lanes));
}

template <int Value>
using Constant = std::integral_constant<int, Value>;

// Covers a run with no overlap, as sums need: calls body(lanes, vectors, start), the first two as
// constants, for groups of vectors and then for ever smaller pieces.
template <int Lanes = kLanes, int Vectors = 4, typename Body>
INLINED void ForEachGroup(std::int64_t size, Body body, std::int64_t start = 0) {
  for (; start + Lanes * Vectors <= size; start += Lanes * Vectors) {
    body(Constant<Lanes>{}, Constant<Vectors>{}, start);
  }
  if (start == size) return;
  if constexpr (Vectors > 1) {
    ForEachGroup<Lanes, Vectors / 2>(size, body, start);
  } else if constexpr (Lanes > 1) {
    ForEachGroup<(Lanes > 4 ? 4 : 1), 1>(size, body, start);
  }
}

// The sum of term(lanes, start) over the vectors of a run.
template <typename Term>
INLINED float Sum(std::int64_t width, Term term) {
  float total = 0;
  Floats<kLanes> even = {}, odd = {};
  std::int64_t c = 0;
  for (; c + 2 * kLanes <= width; c += 2 * kLanes) {
    even += term(Constant<kLanes>{}, c);
    odd += term(Constant<kLanes>{}, c + kLanes);
  }
  ForEachGroup<kLanes, 1>(
      width,
      [&](auto lanes, auto, std::int64_t c) {
        total += Across<decltype(lanes)::value>(term(lanes, c), std::plus{});
      },
      c);
  return total + Across<kLanes>(even + odd, std::plus{});
}

}  // namespace samediff
