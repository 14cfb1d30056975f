// Layer normalization of each row of a matrix, and its gradient. A row stays in the first-level
// cache for all its passes, so the backward pass takes the statistics again.

#include "partials.h"
#include "simd.h"

namespace samediff::layer_norm {
namespace {

constexpr Index kTaskFloats = 1 << 14, kRuns = 32;

template <typename Lanes>
INLINED auto At(Lanes, const float* x) {
  return Load<Lanes::value>(x);
}

// A row of x, standardized. Equal values give zeros even if eps is 0.
struct Standard {
  const float* x;
  float mean, scale;

  Standard(const float* x, Index width, float eps) : x(x) {
    mean = x[0] + Sum(width, [x](auto lanes, Index c) { return At(lanes, x + c) - x[0]; }) / width;
    const float squares = Sum(width, [x, mean = mean](auto lanes, Index c) {
      const auto offset = At(lanes, x + c) - mean;
      return offset * offset;
    });
    const float spread = squares / width + eps;
    scale = spread == 0 ? 1 : 1 / __builtin_sqrtf(spread);
  }

  template <typename Lanes>
  INLINED auto operator()(Lanes lanes, Index c) const {
    return (At(lanes, x + c) - mean) * scale;
  }
};

Split Runs(const Array& x, Index width, Index most) {
  const Index rows = x.element_count() / width;
  return {rows, std::min({rows, most, CeilDiv(x.element_count(), kTaskFloats)})};
}

void Forward(ffi::ThreadPool pool, Array x, Array gain, Array bias, Array eps,
             ffi::Result<Array> y) {
  const Index width = gain.element_count();
  const Split runs = Runs(x, width, 8 * kRuns);
  ParallelFor(pool, runs.parts, x.element_count(), [&](Index run) {
    const float *gains = gain.typed_data(), *biases = bias.typed_data();
    for (Index row = runs[run].begin; row < runs[run].end; ++row) {
      const Standard unit(x.typed_data() + row * width, width, *eps.typed_data());
      float* target = y->typed_data() + row * width;
      ForEachGroup<kLanes, 1>(width, [=](auto lanes, auto, Index c) {
        Store(target + c, unit(lanes, c) * At(lanes, gains + c) + At(lanes, biases + c));
      });
    }
  });
}

// `sums` has two rows: the gradients of the gain and of the bias.
void Backward(ffi::ThreadPool pool, Array dy, Array x, Array gain, Array eps, ffi::Result<Array> dx,
              ffi::Result<Array> sums) {
  const Index width = gain.element_count();
  const Split runs = Runs(x, width, kRuns);
  const Partials partials(sums->typed_data(), 2 * width, runs.parts);
  ParallelFor(pool, runs.parts, 2.0 * x.element_count(), [&](Index run) {
    float *dgain = partials[run], *dbias = dgain + width;
    std::fill_n(dgain, 2 * width, 0.0f);
    for (Index row = runs[run].begin; row < runs[run].end; ++row) {
      const Standard unit(x.typed_data() + row * width, width, *eps.typed_data());
      const float *errors = dy.typed_data() + row * width, *gains = gain.typed_data();
      const auto error = [=](auto lanes, Index c) {
        return At(lanes, errors + c) * At(lanes, gains + c);
      };
      const auto along = [=](auto lanes, Index c) { return error(lanes, c) * unit(lanes, c); };
      const float level = Sum(width, error) / width, slope = Sum(width, along) / width;
      float* target = dx->typed_data() + row * width;
      ForEachGroup<kLanes, 1>(width, [=](auto lanes, auto, Index c) {
        const auto own = At(lanes, errors + c), value = unit(lanes, c);
        Store(target + c, (error(lanes, c) - level - value * slope) * unit.scale);
        Store(dgain + c, At(lanes, dgain + c) + own * value);
        Store(dbias + c, At(lanes, dbias + c) + own);
      });
    }
  });
  partials.Add(pool);
}

}  // namespace

// x may not be empty.
SAMEDIFF_HANDLER(layer_norm, Forward)
SAMEDIFF_HANDLER(layer_norm_backward, Backward)

}  // namespace samediff::layer_norm
