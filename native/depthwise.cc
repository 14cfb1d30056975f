// Convolution of each channel by a filter of its own, and its two gradients. Vectors run along the
// channels.

#include "finish.h"
#include "partials.h"

namespace samediff::depthwise {
namespace {

constexpr Index kTaskFloats = 1 << 14;
constexpr Index kRuns = 16;

// A tap of the filter and the source pixel under it, as offsets along one axis.
struct Tap {
  Index weight, source;
};

// The taps that make each pixel along an axis of the result.
class Reach {
 public:
  // Going `back`, the results are the convolution's inputs.
  Reach(const Axis& axis, bool back, Index weight_step, Index source_step) : starts_{0} {
    for (Index i = 0; i < (back ? axis.inputs : axis.outputs); ++i) {
      for (Index tap = 0; tap < axis.taps; ++tap) {
        const Index shift = tap * axis.dilation - axis.padding;
        if (back && (i - shift) % axis.stride != 0) continue;
        const Index source = back ? (i - shift) / axis.stride : i * axis.stride + shift;
        if (source < 0 || source >= (back ? axis.outputs : axis.inputs)) continue;
        taps_.push_back({tap * weight_step, source * source_step});
      }
      starts_.push_back(taps_.size());
    }
  }

  Index size() const { return starts_.size() - 1; }
  ffi::Span<const Tap> operator[](Index i) const {
    return {taps_.data() + starts_[i], size_t(starts_[i + 1] - starts_[i])};
  }

 private:
  std::vector<Tap> taps_;
  std::vector<Index> starts_;
};

struct Walk {
  Index channels, image;
  Reach rows, columns;

  Walk(const Tensor& x, const Tensor& y, Sizes window, bool back)
      : channels(x.dimensions()[3]),
        image((back ? y : x).element_count() / x.dimensions()[0]),
        rows(ReadAxis(x, y, window, 1), back, window[4] * channels,
             (back ? y : x).dimensions()[2] * channels),
        columns(ReadAxis(x, y, window, 2), back, channels, channels) {}

  // Calls visit(lanes, vectors, offset in the result, taps) for some rows of the batch, a pixel
  // and a few vectors at a time. taps(add) calls add(offset of a weight, offset of its source).
  template <typename Visit>
  INLINED void Over(Range batch_rows, Visit visit) const {
    const Index width = columns.size(), size = channels;
    for (Index row = batch_rows.begin; row < batch_rows.end; ++row) {
      const auto above = rows[row % rows.size()];
      const Index start = row / rows.size() * image;
      for (Index x = 0; x < width; ++x) {
        const auto beside = columns[x];
        ForEachGroup(size, [&](auto lanes, auto vectors, Index c) __attribute__((always_inline)) {
          visit(lanes, vectors, (row * width + x) * size + c,
                [&](auto add) __attribute__((always_inline)) {
                  for (const Tap i : above) {
                    for (const Tap j : beside)
                      add(i.weight + j.weight + c, start + i.source + j.source + c);
                  }
                });
        });
      }
    }
  }
};

void Filter(ffi::ThreadPool& pool, const Walk& walk, const float* source, const float* w,
            const Tensor& result, const Finish* finish) {
  const Index rows = result.dimensions()[0] * walk.rows.size();
  const Split tasks{rows, std::min(rows, CeilDiv(result.element_count(), kTaskFloats))};
  ParallelFor(pool, tasks.parts, 2.0 * result.element_count(), [&](Index task) {
    walk.Over(tasks[task], [source, w, y = result.typed_data()](auto lanes, auto vectors,
                                                                Index offset, auto taps) {
      constexpr int Lanes = decltype(lanes)::value, Vectors = decltype(vectors)::value;
      Floats<Lanes> sums[Vectors] = {};
      taps([&](Index weight, Index pixel) {
        UNROLLED for (int v = 0; v < Vectors; ++v) {
          sums[v] += Load<Lanes>(w + weight + v * Lanes) * Load<Lanes>(source + pixel + v * Lanes);
        }
      });
      UNROLLED for (int v = 0; v < Vectors; ++v) Store(y + offset + v * Lanes, sums[v]);
    });
    const Index width = walk.columns.size();
    if (finish) {
      finish->InPlace(result.typed_data(), tasks[task].begin * width * walk.channels,
                      tasks[task].size() * width, walk.channels, {0, walk.channels});
    }
  });
}

void Forward(ffi::ThreadPool& pool, Tensor x, Tensor w, Tensor y, Sizes window, Finish finish) {
  Filter(pool, Walk(x, y, window, false), x.typed_data(), w.typed_data(), y, &finish);
}

void InputGradient(ffi::ThreadPool pool, Tensor dy, Tensor w, ffi::Result<Tensor> dx,
                   Sizes window) {
  Filter(pool, Walk(*dx, dy, window, true), dy.typed_data(), w.typed_data(), *dx, nullptr);
}

void FilterGradient(ffi::ThreadPool pool, Tensor x, Tensor dy, ffi::Result<Tensor> dw,
                    Sizes window) {
  const Walk walk(x, dy, window, false);
  const Index rows = dy.dimensions()[0] * walk.rows.size();
  const Split runs{rows, std::min({rows, kRuns, CeilDiv(dy.element_count(), kTaskFloats)})};
  const Partials partials(dw->typed_data(), dw->element_count(), runs.parts);
  ParallelFor(pool, runs.parts, 2.0 * dy.element_count(), [&](Index run) {
    std::fill_n(partials[run], dw->element_count(), 0.0f);
    walk.Over(runs[run], [x = x.typed_data(), dy = dy.typed_data(), sums = partials[run]](
                             auto lanes, auto vectors, Index offset, auto taps) {
      constexpr int Lanes = decltype(lanes)::value, Vectors = decltype(vectors)::value;
      Floats<Lanes> errors[Vectors];
      UNROLLED for (int v = 0; v < Vectors; ++v) errors[v] = Load<Lanes>(dy + offset + v * Lanes);
      taps([&](Index weight, Index pixel) {
        UNROLLED for (int v = 0; v < Vectors; ++v) {
          float* sum = sums + weight + v * Lanes;
          Store(sum, Load<Lanes>(sum) + errors[v] * Load<Lanes>(x + pixel + v * Lanes));
        }
      });
    });
  });
  partials.Add(pool);
}

}  // namespace

// No array may be empty.
SAMEDIFF_FINISHING_HANDLER(depthwise, Forward, Tensor)
SAMEDIFF_HANDLER(depthwise_dx, InputGradient, BindGradient())
SAMEDIFF_HANDLER(depthwise_dw, FilterGradient, BindGradient())

}  // namespace samediff::depthwise
