// What follows a product while its result is still in the cache: a bias or a folded batch norm,
// a shortcut, and a rectifier or its gradient.
#pragma once

#include "handler.h"
#include "simd.h"

namespace samediff {

// y = gate > 0 ? clamp(y * scale + shift + addend, low, high) : 0. `scale` and `shift` have a value
// for each channel; `addend` and `gate` have the shape of y. An empty array is left out.
class Finish {
 public:
  Finish() = default;  // Changes nothing.
  Finish(const Array& scale, const Array& shift, const Array& addend, const Array& gate,
         Numbers limits)
      : scale_(OrNull(scale)),
        shift_(OrNull(shift)),
        addend_(OrNull(addend)),
        gate_(OrNull(gate)),
        low_(limits[0]),
        high_(limits[1]),
        limits_(low_ != -kInfinity || high_ != kInfinity) {}

  // Finishes some adjacent vectors that belong at `offset` of the result. A NaN stays one.
  template <int Lanes, int Vectors>
  INLINED void Apply(Floats<Lanes> (&y)[Vectors], Index channel, Index offset) const {
    const auto each = [&](const float* array, Index first, auto change) FLAT {
      if (!array) return;
      UNROLLED for (int v = 0; v < Vectors; ++v)
          change(y[v], Load<Lanes>(array + first + v * Lanes));
    };
    each(scale_, channel, [](auto& y, auto scale) FLAT { y *= scale; });
    each(shift_, channel, [](auto& y, auto shift) FLAT { y += shift; });
    each(addend_, offset, [](auto& y, auto addend) FLAT { y += addend; });
    if (limits_) {
      UNROLLED for (int v = 0; v < Vectors; ++v) y[v] = Clamp(y[v], low_, high_);
    }
    each(gate_, offset, [](auto& y, auto gate) FLAT { y = gate > 0 ? y : 0; });
  }

  template <int Lanes>
  INLINED Floats<Lanes> Apply(Floats<Lanes> y, Index channel, Index offset) const {
    Floats<Lanes> one[] = {y};
    Apply<Lanes>(one, channel, offset);
    return one[0];
  }

  // Finishes some channels of `count` rows of the result `y`, the first at `offset`.
  void InPlace(float* y, Index offset, Index count, Index pitch, Range channels) const {
    if (!scale_ && !shift_ && !addend_ && !gate_ && !limits_) return;
    const Split chunks = Split::AtMost(CeilDiv(kChunkFloats, channels.size()), count);
    for (Index chunk = 0; chunk < chunks.parts; ++chunk) {
      const auto group = [=, self = *this, rows = chunks[chunk]](auto lanes, auto vectors,
                                                                 Index c) FLAT {
        constexpr int Lanes = lanes, Vectors = vectors;
        for (Index i = rows.begin; i < rows.end; ++i) {
          const Index at = offset + i * pitch + c;
          Floats<Lanes> x[Vectors];
          UNROLLED for (int v = 0; v < Vectors; ++v) x[v] = Load<Lanes>(y + at + v * Lanes);
          self.Apply<Lanes>(x, c, at);
          UNROLLED for (int v = 0; v < Vectors; ++v) Store(y + at + v * Lanes, x[v]);
        }
      };
      ForEachGroup(channels.end, group, channels.begin);
    }
  }

 private:
  static constexpr Index kChunkFloats = 1024;

  const float *scale_ = nullptr, *shift_ = nullptr, *addend_ = nullptr, *gate_ = nullptr;
  float low_ = -kInfinity, high_ = kInfinity;
  bool limits_ = false;
};

// Calls a kernel that takes two operands, the result, their `layout` and a `Finish`.
template <auto Kernel, typename Operand>
void Finishing(ffi::ThreadPool pool, Operand a, Operand b, Array scale, Array shift, Array addend,
               Array gate, ffi::Result<Operand> y, Sizes layout, Numbers limits) {
  Kernel(pool, a, b, *y, layout, Finish(scale, shift, addend, gate, limits));
}

}  // namespace samediff
