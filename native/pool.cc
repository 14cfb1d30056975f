// Max and sum pooling of NHWC images, and their gradients. Vectors run along the channels.

#include <limits>

#include "handler.h"
#include "simd.h"

namespace samediff::pool {
namespace {

// Where in its image each maximum lies: row * width + column.
using Positions = ffi::BufferR4<ffi::S32>;

// The position for a window that holds only padding.
constexpr std::int32_t kNowhere = std::numeric_limits<std::int32_t>::max();

constexpr Index kTaskFloats = 1 << 14;

// The pixels of one source image that make one pixel of the result, from some channel on.
struct Window {
  const float* image;
  Index width, channels;
  Range rows, columns;

  template <int Lanes, typename Visit>
  void ForEach(Visit visit) const {
    for (Index h = rows.begin; h < rows.end; ++h) {
      for (Index pixel = h * width + columns.begin; pixel < h * width + columns.end; ++pixel) {
        visit(Load<Lanes>(image + pixel * channels), pixel);
      }
    }
  }
};

// The source pixels that each pixel along an axis of the result is made from.
using Reach = std::vector<Range>;

Reach InputsOfOutputs(const Axis& axis) {
  Reach reach(axis.outputs);
  for (Index i = 0; i < axis.outputs; ++i) reach[i] = axis.Under({i, i + 1}).Within(axis.inputs);
  return reach;
}

Reach OutputsOfInputs(const Axis& axis) {
  Reach reach(axis.inputs);
  for (Index i = 0; i < axis.inputs; ++i) reach[i] = axis.Over({i, i + 1});
  return reach;
}

// Calls reduce(lanes, window, offset in the result) for every vector of the result.
template <typename Reduce>
void ForEachWindow(ffi::ThreadPool& pool, const Tensor& source, const Reach& rows,
                   const Reach& columns, Reduce reduce) {
  const auto shape = source.dimensions();
  const Index channels = shape[3], height = rows.size(), width = columns.size();
  const Index floats = source.element_count() + shape[0] * height * width * channels;
  if (floats == 0) return;
  const Split tasks{shape[0] * height, std::min(shape[0] * height, CeilDiv(floats, kTaskFloats))};

  ParallelFor(pool, tasks.parts, floats, [&](Index task) {
    WithLanes(channels, [&, reduce, channels, width](auto lanes) {
      const Range mine = tasks[task];
      for (Index row = mine.begin; row < mine.end; ++row) {
        const float* image = source.typed_data() + row / height * shape[1] * shape[2] * channels;
        Window window{image, shape[2], channels, rows[row % height], {}};
        for (Index x = 0; x < width; ++x) {
          window.columns = columns[x];
          for (Index next = 0; next < channels; next += lanes) {
            const Index channel = std::min(next, channels - lanes);
            window.image = image + channel;
            reduce(lanes, window, (row * width + x) * channels + channel);
          }
        }
      }
    });
  });
}

void MaxPool(ffi::ThreadPool pool, Tensor x, ffi::Result<Tensor> y, ffi::Result<Positions> where,
             Sizes window) {
  const auto reduce = [y = y->typed_data(), where = where->typed_data()](
                          auto lanes, const Window& window, Index offset) {
    constexpr int Lanes = decltype(lanes)::value;
    const bool empty = window.rows.size() == 0 || window.columns.size() == 0;
    const Index first = empty ? kNowhere : window.rows.begin * window.width + window.columns.begin;
    Floats<Lanes> best = Floats<Lanes>{} - kInfinity;
    Ints<Lanes> position = Ints<Lanes>{} + std::int32_t(first);
    window.ForEach<Lanes>([&](Floats<Lanes> value, Index pixel) {
      // An equal value does not win, a NaN does, and nothing wins against a NaN.
      const auto stays = (value <= best) | (best != best);
      best = stays ? best : value;
      position = stays ? position : Ints<Lanes>{} + std::int32_t(pixel);
    });
    Store(y + offset, best);
    Store(where + offset, position);
  };
  ForEachWindow(pool, x, InputsOfOutputs(ReadAxis(x, *y, window, 1)),
                InputsOfOutputs(ReadAxis(x, *y, window, 2)), reduce);
}

// Adds each element of dy to dx at its position: the gradient of MaxPool. With the `maxima`, only
// the positive ones count, which is the gradient of a rectifier before it too.
void Unpool(ffi::ThreadPool pool, Tensor dy, Positions where, Array maxima,
            ffi::Result<Tensor> dx) {
  const auto shape = dx->dimensions();
  const Index channels = shape[3], pixels = shape[1] * shape[2];
  const Index windows = dy.dimensions()[1] * dy.dimensions()[2];

  ParallelFor(pool, shape[0], dx->element_count() + dy.element_count(), [&](Index n) {
    const float* source = dy.typed_data() + n * windows * channels;
    const std::int32_t* positions = where.typed_data() + n * windows * channels;
    std::vector<float> passed(OrNull(maxima) ? windows * channels : 0);
    if (!passed.empty()) {
      const float* gate = maxima.typed_data() + n * windows * channels;
      for (Index i = 0; i < windows * channels; ++i) {
        const float error = source[i];
        passed[i] = gate[i] > 0 ? error : 0;
      }
      source = passed.data();
    }
    float* image = dx->typed_data() + n * pixels * channels;
    std::fill_n(image, pixels * channels, 0.0f);
    for (Index i = 0; i < windows * channels; i += channels) {
      for (Index c = 0; c < channels; ++c) {
        const Index pixel = std::uint32_t(positions[i + c]);
        if (pixel < pixels) image[pixel * channels + c] += source[i + c];
      }
    }
  });
}

void SumWindows(ffi::ThreadPool& pool, const Tensor& source, const Reach& rows,
                const Reach& columns, float* result) {
  const auto reduce = [result](auto lanes, const Window& window, Index offset) {
    constexpr int Lanes = decltype(lanes)::value;
    Floats<Lanes> sum = {};
    window.ForEach<Lanes>([&](Floats<Lanes> value, Index) { sum += value; });
    Store(result + offset, sum);
  };
  ForEachWindow(pool, source, rows, columns, reduce);
}

void SumPool(ffi::ThreadPool pool, Tensor x, ffi::Result<Tensor> y, Sizes window) {
  SumWindows(pool, x, InputsOfOutputs(ReadAxis(x, *y, window, 1)),
             InputsOfOutputs(ReadAxis(x, *y, window, 2)), y->typed_data());
}

// The gradient of SumPool is a sum too: over the windows that hold each input.
void Spread(ffi::ThreadPool pool, Tensor dy, ffi::Result<Tensor> dx, Sizes window) {
  SumWindows(pool, dy, OutputsOfInputs(ReadAxis(*dx, dy, window, 1)),
             OutputsOfInputs(ReadAxis(*dx, dy, window, 2)), dx->typed_data());
}

}  // namespace

SAMEDIFF_HANDLER(max_pool, MaxPool)
SAMEDIFF_HANDLER(unpool, Unpool)
SAMEDIFF_HANDLER(sum_pool, SumPool)
SAMEDIFF_HANDLER(spread, Spread)

}  // namespace samediff::pool
