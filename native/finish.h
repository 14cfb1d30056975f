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
        high_(limits[1]) {}

  // Finishes the values that belong at `offset` of the result. A NaN stays one.
  template <int Lanes>
  INLINED Floats<Lanes> Apply(Floats<Lanes> y, Index channel, Index offset) const {
    if (scale_) y *= Load<Lanes>(scale_ + channel);
    if (shift_) y += Load<Lanes>(shift_ + channel);
    if (addend_) y += Load<Lanes>(addend_ + offset);
    y = Clamp(y, low_, high_);
    if (gate_) y = Load<Lanes>(gate_ + offset) > 0 ? y : 0;
    return y;
  }

  // Finishes some channels of `count` rows of the result `y`, the first at `offset`.
  void InPlace(float* y, Index offset, Index count, Index pitch, Range channels) const {
    if (!scale_ && !shift_ && !addend_ && !gate_ && low_ == -kInfinity && high_ == kInfinity)
      return;
    WithLanes(channels.size(), [=, self = *this](auto lanes) {
      constexpr int Lanes = decltype(lanes)::value;
      for (Index i = 0; i < count; ++i) {
        const Index row = offset + i * pitch;  // The pitch of a lone row may be 0.
        const auto finished = [&](Index c) {
          return self.Apply<Lanes>(Load<Lanes>(y + row + c), c, row + c);
        };
        const Index last = channels.end - Lanes;
        const auto tail = finished(last);  // First, since it may overlap the vector before it.
        for (Index c = channels.begin; c < last; c += Lanes) Store(y + row + c, finished(c));
        Store(y + row + last, tail);
      }
    });
  }

 private:
  const float *scale_ = nullptr, *shift_ = nullptr, *addend_ = nullptr, *gate_ = nullptr;
  float low_ = -kInfinity, high_ = kInfinity;
};

// Calls a kernel that takes two operands, the result, their `layout` and a `Finish`.
template <auto Kernel, typename Operand>
void Finishing(ffi::ThreadPool pool, Operand a, Operand b, Array scale, Array shift, Array addend,
               Array gate, ffi::Result<Operand> y, Sizes layout, Numbers limits) {
  Kernel(pool, a, b, *y, layout, Finish(scale, shift, addend, gate, limits));
}

}  // namespace samediff
