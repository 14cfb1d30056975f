// The exponential function and its relatives, on vectors, to a few units in the last place.
#pragma once

#include "simd.h"

namespace samediff {

// exp(x) as power * (1 + rest), where `power` is a power of 2.
template <int Lanes>
struct Exponential {
  Floats<Lanes> power, rest;

  INLINED explicit Exponential(Floats<Lanes> x) {
    // Adding this rounds to a whole number, and leaves that, with its bias, in the lowest bits.
    constexpr float kRounder = 3 * (1 << 22) + 127;
    x = Clamp(x, -88, 88);
    const Floats<Lanes> shifted = x * 1.44269504f + kRounder, n = shifted - kRounder;
    const Floats<Lanes> r = x - n * 0.693359375f + n * 2.12194440e-4f;  // log(2), in two parts
    typename VectorOf<std::uint32_t, Lanes>::Type bits;
    std::memcpy(&bits, &shifted, sizeof bits);
    bits <<= 23;
    std::memcpy(&power, &bits, sizeof bits);
    const auto high = 1 / 24.f + r * (1 / 120.f + r * (1 / 720.f + r * (1 / 5040.f)));
    rest = r + r * r * (1 / 2.f + r * (1 / 6.f + r * high));
  }

  INLINED Floats<Lanes> value() const { return power * rest + power; }
  INLINED Floats<Lanes> minus_one() const { return power * rest + (power - 1); }
};

template <int Lanes>
INLINED Floats<Lanes> Sigmoid(Floats<Lanes> x) {
  return 1 / (1 + Exponential<Lanes>(-x).value());
}

template <int Lanes>
INLINED Floats<Lanes> Tanh(Floats<Lanes> x) {
  const Floats<Lanes> grown = Exponential<Lanes>(Clamp(2 * x, -20, 20)).minus_one();
  return grown / (grown + 2);
}

}  // namespace samediff
