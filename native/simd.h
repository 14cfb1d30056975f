// Vectors of the width that this library is compiled for, in GCC's and Clang's vector extensions.
#pragma once

#include <cstdint>
#include <cstring>
#include <type_traits>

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

// Calls `body` with the widest number of lanes, as a constant, that fits in a run of `size` floats.
// The run's last vector can then step back over the one before it, so no kernel needs masks.
template <int Lanes = kLanes, typename Body>
void WithLanes(std::int64_t size, Body body) {
  if constexpr (Lanes > 1) {
    if (size < Lanes) return WithLanes<(Lanes > 4 ? Lanes / 2 : 1)>(size, body);
  }
  body(std::integral_constant<int, Lanes>{});
}

}  // namespace samediff
