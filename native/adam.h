// Adam's update of one vector, and of a run of values in place.
#pragma once

#ifdef __AVX512F__
#include <immintrin.h>
#endif

#include "by_id.h"

namespace samediff::adam {

constexpr Index kTaskFloats = 1 << 14;
constexpr Index kFetchAhead = 256;  // The processor's own fetching starts anew on each page.

// 1 / (sqrt(v) + eps). AVX-512's estimates, each with a step of Newton's, are right to a few units
// in the last place, in a quarter of the time that its exact root and quotient take.
template <int Lanes>
INLINED Floats<Lanes> InverseRoot(Floats<Lanes> v, float eps) {
#ifdef __AVX512F__
  if constexpr (Lanes == 16) {
    const __m512 estimate = _mm512_rsqrt14_ps(v), rough = v * estimate;
    // The table turns the NaN for a v of 0 into 0, and that for infinity into the largest float.
    const __m512 two_roots =
        _mm512_fixupimm_ps(rough * (3 - rough * estimate), v, _mm512_set1_epi32(0x00e00800), 0);
    const __m512 sum = two_roots * 0.5f + eps, inverse = _mm512_rcp14_ps(sum);
    return inverse + inverse * (1 - sum * inverse);
  }
#endif
  if constexpr (Lanes == 1) {
    v = __builtin_sqrtf(v);
  } else {
    UNROLLED for (int i = 0; i < Lanes; ++i) v[i] = __builtin_sqrtf(v[i]);
  }
  return 1 / (v + eps);
}

// Where a parameter and its two moments lie.
struct State {
  float *param, *m, *v;

  static State Of(const Array& param, const Array& m, const Array& v) {
    return {param.typed_data(), m.typed_data(), v.typed_data()};
  }

  State operator+(Index offset) const { return {param + offset, m + offset, v + offset}; }
};

// A vector of each.
template <int Lanes>
struct Held {
  Floats<Lanes> param, m, v;

  static INLINED Held From(State at) {
    return {Load<Lanes>(at.param), Load<Lanes>(at.m), Load<Lanes>(at.v)};
  }

  INLINED void To(State at) const { Store(at.param, param), Store(at.m, m), Store(at.v, v); }
};

struct Update {
  float rate, beta1, rest1, beta2, rest2, eps, l2, shrink, wanted;

  static Update Of(const Array& rate, const Array& others) {
    const float* s = others.typed_data();
    return {*rate.typed_data(), s[0], s[1], s[2], s[3], s[4], s[5], s[6], s[7]};
  }

  template <int Lanes>
  INLINED void Apply(Held<Lanes>& x, Floats<Lanes> grad) const {
    grad += l2 * x.param;
    x.m = beta1 * x.m + rest1 * grad;
    x.v = beta2 * x.v + rest2 * (grad * grad);
    x.param -= rate * x.m * InverseRoot<Lanes>(x.v, eps) + shrink * x.param;
  }

  // The same for a gradient of 0.
  template <int Lanes>
  INLINED void Coast(Held<Lanes>& x) const {
    if (l2 != 0 || shrink != 0) return Apply(x, Floats<Lanes>{});
    x.m *= beta1;
    x.v *= beta2;
    x.param -= rate * x.m * InverseRoot<Lanes>(x.v, eps);
  }

  // Without `grad`, the gradient is 0.
  void operator()(State at, const float* grad, Index size) const {
    ForEachGroup<kLanes, 1>(size, [=, self = *this](auto lanes, auto, Index i) FLAT {
      constexpr int Lanes = lanes;
      for (const float* array : {at.param, at.m, at.v}) __builtin_prefetch(array + i + kFetchAhead);
      auto x = Held<Lanes>::From(at + i);
      grad ? self.Apply(x, Load<Lanes>(grad + i)) : self.Coast(x);
      x.To(at + i);
    });
  }
};

}  // namespace samediff::adam
