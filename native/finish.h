// What follows a product while its result is still in the cache: a bias or a folded batch norm,
// a shortcut, and a rectifier or its gradient.
#pragma once

#include "ahead.h"
#include "handler.h"
#include "simd.h"

namespace samediff {

// y = gate > 0 ? clamp(y * scale + shift + addend, low, high) : 0. `scale` and `shift` have a value
// for each channel; `addend` and `gate` have the shape of y. An empty array is left out, but a
// scale needs a shift.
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

  bool changes() const { return shift_ || addend_ || gate_ || limits_; }

  // Adds what `Apply` reads for this block of the result to what is fetched ahead.
  void Want(Ahead& ahead, Index offset, Index rows, Index pitch, Index width) const {
    for (const float* array : {addend_, gate_})
      if (array) ahead.Add(array + offset, rows, pitch, width);
  }

  // Finishes a tile. y[r][v] has the channels from `channel + column(v)`, and belongs at
  // `row(r) + column(v)` of the result. A NaN stays one.
  template <int Lanes, int Rows, int Vectors, typename Row, typename Column>
  INLINED void Apply(Floats<Lanes> (&y)[Rows][Vectors], Index channel, Row row,
                     Column column) const {
    const auto each = [&](const float* array, auto start, auto change) FLAT {
      if (!array) return;
      UNROLLED for (int r = 0; r < Rows; ++r) {
        UNROLLED for (int v = 0; v < Vectors; ++v)
            change(y[r][v], Load<Lanes>(array + start(r) + column(v)));
      }
    };
    if (scale_) {
      UNROLLED for (int v = 0; v < Vectors; ++v) {
        const Index c = channel + column(v);
        const auto scale = Load<Lanes>(scale_ + c), shift = Load<Lanes>(shift_ + c);
        UNROLLED for (int r = 0; r < Rows; ++r) y[r][v] = y[r][v] * scale + shift;
      }
    } else {
      each(shift_, [=](int) { return channel; }, [](auto& y, auto shift) FLAT { y += shift; });
    }
    each(addend_, row, [](auto& y, auto addend) FLAT { y += addend; });
    if (limits_) {
      UNROLLED for (int r = 0; r < Rows; ++r) {
        UNROLLED for (int v = 0; v < Vectors; ++v) y[r][v] = Clamp(y[r][v], low_, high_);
      }
    }
    each(gate_, row, [](auto& y, auto gate) FLAT { y = gate > 0 ? y : 0; });
  }

  template <int Lanes>
  INLINED Floats<Lanes> Apply(Floats<Lanes> y, Index channel, Index offset) const {
    Floats<Lanes> tile[1][1] = {{y}};
    Apply<Lanes>(tile, channel, [=](int) { return offset; }, [](int) { return 0; });
    return tile[0][0];
  }

  // Finishes some channels of `count` rows of the result `y`, the first at `offset`.
  void InPlace(float* y, Index offset, Index count, Index pitch, Range channels) const {
    if (!changes()) return;
    const Split chunks = Split::AtMost(CeilDiv(kChunkFloats, channels.size()), count);
    for (Index chunk = 0; chunk < chunks.parts; ++chunk) {
      const auto group = [=, self = *this, rows = chunks[chunk]](auto lanes, auto vectors,
                                                                 Index c) FLAT {
        constexpr int Lanes = lanes, Vectors = vectors;
        for (Index i = rows.begin; i < rows.end; ++i) {
          const Index at = offset + i * pitch + c;
          Floats<Lanes> x[1][Vectors];
          UNROLLED for (int v = 0; v < Vectors; ++v) x[0][v] = Load<Lanes>(y + at + v * Lanes);
          self.Apply<Lanes>(x, c, [=](int) { return at; }, [](int v) { return v * Lanes; });
          UNROLLED for (int v = 0; v < Vectors; ++v) Store(y + at + v * Lanes, x[0][v]);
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
