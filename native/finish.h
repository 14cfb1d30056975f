// What follows a product while its result is still in the cache: a bias or a folded batch norm,
// a shortcut, and a rectifier.
#pragma once

#include "handler.h"
#include "simd.h"

namespace samediff {

// y = clamp(y * scale + shift + addend, low, high). `scale` and `shift` have a value for each
// channel, and `addend` has the shape of y. An empty array is left out.
class Finish {
 public:
  Finish(const Array& scale, const Array& shift, const Array& addend, float low, float high)
      : scale_(OrNull(scale)),
        shift_(OrNull(shift)),
        addend_(OrNull(addend)),
        low_(low),
        high_(high) {}

  // Finishes the values that belong at `offset` of the result. A NaN stays one.
  template <int Lanes>
  INLINED Floats<Lanes> Apply(Floats<Lanes> y, Index channel, Index offset) const {
    if (scale_) y *= Load<Lanes>(scale_ + channel);
    if (shift_) y += Load<Lanes>(shift_ + channel);
    if (addend_) y += Load<Lanes>(addend_ + offset);
    return Clamp(y, low_, high_);
  }

  // Finishes some channels of `count` rows of the result `y`, the first at `offset`.
  void InPlace(float* y, Index offset, Index count, Index pitch, Range channels) const {
    if (!scale_ && !shift_ && !addend_ && low_ == -kInfinity && high_ == kInfinity) return;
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
  const float *scale_, *shift_, *addend_;
  float low_, high_;
};

// Calls a kernel that takes two operands, the result, their `layout` and a `Finish`.
template <auto Kernel, typename Operand>
void Finishing(ffi::ThreadPool pool, Operand a, Operand b, Array scale, Array shift, Array addend,
               ffi::Result<Operand> y, Sizes layout, float low, float high) {
  Kernel(pool, a, b, *y, layout, Finish(scale, shift, addend, low, high));
}

}  // namespace samediff

#define SAMEDIFF_FINISHING_HANDLER(name, kernel, Operand) \
  SAMEDIFF_HANDLER(name, (Finishing<kernel, Operand>),    \
                   BindPool()                             \
                       .Arg<Operand>()                    \
                       .Arg<Operand>()                    \
                       .Arg<Array>()                      \
                       .Arg<Array>()                      \
                       .Arg<Array>()                      \
                       .Ret<Operand>()                    \
                       .Attr<Sizes>("layout")             \
                       .Attr<float>("low")                \
                       .Attr<float>("high"))
