// The small steps between kernels, which XLA compiles where it runs the program: element-wise
// functions of strided arrays, and the sum or maximum of each row.

#include <array>

#include "exp.h"
#include "handler.h"

namespace samediff::glue {
namespace {

// Whole numbers and truth values travel as the bits of floats.
using Vector = Floats<kLanes>;
using Whole = Ints<kLanes>;
using Any = ffi::AnyBuffer;

constexpr int kArrays = 4;  // Three operands and the result

// `layout` goes on with axes, outermost first: a size, and a stride for each array.
struct Loop {
  const Index *axes, *end;

  template <int Operands, typename Function>
  void Run(std::array<float*, kArrays> at, Function function) const {
    const Index size = axes[0], *stride = axes + 1;
    if (const Loop inner{stride + kArrays, end}; inner.axes < end) {
      for (Index i = 0; i < size; ++i) {
        std::array<float*, kArrays> row;
        for (int n = 0; n < kArrays; ++n) row[n] = at[n] + i * stride[n];
        inner.Run<Operands>(row, function);
      }
      return;
    }
    const Index count = std::min<Index>(size, kLanes), step = stride[kArrays - 1];
    ForEachVector(count, size, [&](Index i) FLAT {
      Vector x[3] = {};
      UNROLLED for (int n = 0; n < Operands; ++n) x[n] =
          Read(at[n] + i * stride[n], stride[n], count);
      const Vector y = function(x[0], x[1], x[2]);
      float* target = at[kArrays - 1] + i * step;
      if (step == 1 && count == kLanes) return Store(target, y);
      for (Index lane = 0; lane < count; ++lane) Store(target + lane * step, y[lane]);
    });
  }

  static INLINED Vector Read(const float* source, Index step, Index count) {
    if (step == 1 && count == kLanes) return Load<kLanes>(source);
    if (step == 0) return Vector(Whole{} + Whole(Vector{Load<1>(source)})[0]);
    float lanes[kLanes] = {};
    for (Index lane = 0; lane < count; ++lane) lanes[lane] = Load<1>(source + lane * step);
    return Load<kLanes>(lanes);
  }
};

// Of a NaN and a number, both give the NaN.
template <typename T>
INLINED T Max(T a, T b) {
  return (a > b) | (a != a) ? a : b;
}
INLINED Vector Min(Vector a, Vector b) { return (a < b) | (a != a) ? a : b; }

INLINED Vector Exp(Vector x) {
  const Vector y = Exponential<kLanes>(x > 88 ? x / 2 : x).value();
  return x > 88 ? y * y : y;
}

// As in XLA, a NaN gives 0, and what is out of range the nearest number in it.
INLINED Whole Truncated(Vector x) {
  const Whole y = __builtin_convertvector(Clamp(x == x ? x : 0, -0x1p31f, 0x1.fffffep30f), Whole);
  return x >= 0x1p31f ? std::numeric_limits<std::int32_t>::max() : y;
}

// layout[0] is the function's place in `_FUNCTIONS` of kernels/glue.py.
void Map(ffi::ThreadPool, Any a, Any b, Any c, ffi::Result<Any> y, Sizes layout) {
  using Unsigned = VectorOf<std::uint32_t, kLanes>::Type;
  const Loop loop{layout.begin() + 1, layout.end()};
  const auto data = [](const Any& x) { return static_cast<float*>(x.untyped_data()); };
  const std::array at{data(a), data(b), data(c), data(*y)};
#define FUNCTION(place, operands, value) \
  case place:                            \
    return loop.Run<operands>(at, [](Vector a, Vector b, Vector c) FLAT { return Vector(value); })
  switch (layout[0]) {
    FUNCTION(0, 1, a);
    FUNCTION(1, 3, Whole(a) ? c : b);
    FUNCTION(2, 2, a + b);
    FUNCTION(3, 2, a - b);
    FUNCTION(4, 2, a * b);
    FUNCTION(5, 2, a / b);
    FUNCTION(6, 2, Max(a, b));
    FUNCTION(7, 2, Min(a, b));
    FUNCTION(8, 1, -a);
    FUNCTION(9, 1, Exp(a));
    FUNCTION(10, 1, a == 0 ? a : Tanh<kLanes>(a));
    FUNCTION(11, 1, Sigmoid<kLanes>(a));
    FUNCTION(12, 2, a < b);
    FUNCTION(13, 2, a > b);
    FUNCTION(14, 2, a >= b);
    FUNCTION(15, 2, a == b);
    FUNCTION(16, 2, a != b);
    FUNCTION(17, 1, Truncated(a));
    FUNCTION(18, 2, Unsigned(a) + Unsigned(b));
    FUNCTION(19, 2, Whole(a) < Whole(b));
  }
#undef FUNCTION
}

// Neither x nor y is empty.
void RowSums(ffi::ThreadPool, Array x, ffi::Result<Array> y) {
  const Index rows = y->element_count(), width = x.element_count() / rows;
  for (Index i = 0; i < rows; ++i) {
    y->typed_data()[i] = Sum(width, [row = x.typed_data() + i * width](auto lanes, Index c) {
      return Load<decltype(lanes)::value>(row + c);
    });
  }
}

void RowMaxima(ffi::ThreadPool, Array x, ffi::Result<Array> y) {
  const Index rows = y->element_count(), width = x.element_count() / rows;
  WithLanes(width, [&](auto lanes) {
    constexpr int Lanes = lanes;
    for (Index i = 0; i < rows; ++i) {
      const float* row = x.typed_data() + i * width;
      auto best = Load<Lanes>(row);
      ForEachVector(Lanes, width, [&](Index c) { best = Max(best, Load<Lanes>(row + c)); });
      y->typed_data()[i] = Across<Lanes>(best, [](auto a, auto b) { return Max(a, b); });
    }
  });
}

}  // namespace

SAMEDIFF_HANDLER(map, Map)
SAMEDIFF_HANDLER(row_sums, RowSums)
SAMEDIFF_HANDLER(row_maxima, RowMaxima)

}  // namespace samediff::glue
