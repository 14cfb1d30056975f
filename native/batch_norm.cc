// Batch normalization of channels-last data: the statistics, the scaling and the gradient.

#include <array>

#include "ahead.h"
#include "columns.h"
#include "finish.h"

namespace samediff::batch_norm {
namespace {

constexpr Index kSampledRows = 64;

// One pass gives both moments. They are taken around the mean of a sample, which is so near the
// true mean that subtracting the square of the rest cancels next to nothing.
void Moments(ffi::ThreadPool pool, Array x, ffi::Result<Array> mean, ffi::Result<Array> variance) {
  const Columns columns(x, mean->element_count());
  const Index width = columns.width, step = (columns.rows / kSampledRows) | 1;
  const float* data = x.typed_data();
  std::vector<float> centre(width), sums(2 * width);
  const Index sampled = CeilDiv(columns.rows, step);
  for (Index row = 0; row < columns.rows; row += step) {
    for (Index c = 0; c < width; ++c) centre[c] += data[row * width + c] - data[c];
  }
  for (Index c = 0; c < width; ++c) centre[c] = centre[c] / sampled + data[c];

  columns.Sum<2>(pool, sums.data(), [data, centre = centre.data()](auto lanes, Index at, Index c) {
    constexpr int Lanes = decltype(lanes)::value;
    FetchOn(data + at);
    const auto offset = Load<Lanes>(data + at) - Load<Lanes>(centre + c);
    return std::array{offset, offset * offset};
  });
  for (Index c = 0; c < width; ++c) {
    const float rest = sums[c] / columns.rows;
    mean->typed_data()[c] = centre[c] + rest;
    variance->typed_data()[c] = std::max(sums[width + c] / columns.rows - rest * rest, 0.0f);
  }
}

// Stores value(lanes, offset, column) throughout `result`.
template <typename Value>
void Fill(ffi::ThreadPool& pool, const Columns& columns, float* result, Value value) {
  columns.ForEach(pool,
                  [=, width = columns.width](Index, Range rows, auto lanes, auto vectors, Index c) {
                    const Value own = value;  // No store can change a local.
                    for (Index at = rows.begin * width + c; at < rows.end * width; at += width) {
                      UNROLLED for (int v = 0; v < decltype(vectors)::value; ++v) {
                        FetchOn(result + at + v * lanes);
                        Store(result + at + v * lanes, own(lanes, at + v * lanes, c + v * lanes));
                      }
                    }
                  });
}

// y = finish(x - mean)
void Scale(ffi::ThreadPool& pool, Array x, Array mean, Array y, Sizes, Finish finish) {
  Fill(pool, Columns(x, mean.element_count()), y.typed_data(),
       [x = x.typed_data(), mean = mean.typed_data(), finish](auto lanes, Index at, Index c) {
         constexpr int Lanes = decltype(lanes)::value;
         FetchOn(x + at);
         return finish.Apply<Lanes>(Load<Lanes>(x + at) - Load<Lanes>(mean + c), c, at);
       });
}

// For y = (x - mean) * gain + beta, where gain = gamma * scale and scale = 1 / deviation.
// With `beta`, dy is the error of relu(y), which is cheaper to compute again than to read.
// dx may be dy.
void Backward(ffi::ThreadPool pool, Array dy, Array x, Array mean, Array scale, Array gain,
              Array beta, ffi::Result<Array> dx, ffi::Result<Array> dgamma,
              ffi::Result<Array> dbeta) {
  const Columns columns(x, mean.element_count());
  const Index width = columns.width;
  const auto error_and_offset = [dy = dy.typed_data(), x = x.typed_data(), mean = mean.typed_data(),
                                 gain = gain.typed_data(),
                                 beta = OrNull(beta)](auto lanes, Index at, Index c) {
    constexpr int Lanes = decltype(lanes)::value;
    FetchOn(x + at), FetchOn(dy + at);
    const auto offset = Load<Lanes>(x + at) - Load<Lanes>(mean + c);
    auto error = Load<Lanes>(dy + at);
    if (beta) error = offset * Load<Lanes>(gain + c) + Load<Lanes>(beta + c) > 0 ? error : 0;
    return std::array{error, offset};
  };

  std::vector<float> sums(2 * width);
  columns.Sum<2>(pool, sums.data(), [=](auto lanes, Index at, Index c) {
    const auto [error, offset] = error_and_offset(lanes, at, c);
    return std::array{error, error * offset};
  });
  float *level = sums.data(), *slope = level + width;
  for (Index c = 0; c < width; ++c) {
    dbeta->typed_data()[c] = level[c];
    dgamma->typed_data()[c] = slope[c] *= scale.typed_data()[c];
    level[c] /= columns.rows;
    slope[c] *= scale.typed_data()[c] / columns.rows;
  }
  Fill(pool, columns, dx->typed_data(),
       [=, gain = gain.typed_data()](auto lanes, Index at, Index c) {
         constexpr int Lanes = decltype(lanes)::value;
         const auto [error, offset] = error_and_offset(lanes, at, c);
         return (error - Load<Lanes>(level + c) - offset * Load<Lanes>(slope + c)) *
                Load<Lanes>(gain + c);
       });
}

}  // namespace

// x may not be empty.
SAMEDIFF_HANDLER(moments, Moments)
SAMEDIFF_HANDLER(scale, (Finishing<Scale, Array>))
SAMEDIFF_HANDLER(batch_norm_backward, Backward)

}  // namespace samediff::batch_norm
