// Convolution of each channel by a filter of its own, and its two gradients. Vectors run along the
// channels.

#include "ahead.h"
#include "finish.h"
#include "partials.h"

namespace samediff::depthwise {
namespace {

constexpr Index kTaskFloats = 1 << 14;
constexpr Index kRuns = 16;
constexpr int kPixels = 3, kVectors = 4;  // They share the loops over the taps.

// A tap of the filter and the source pixel under it, as offsets along one axis.
struct Tap {
  Index weight, source;
};

// The taps that make each pixel along an axis of the result.
class Reach {
 public:
  // Going `back`, the results are the convolution's inputs.
  Reach(const Axis& axis, bool back, Index weight_step, Index source_step)
      : period(back ? axis.stride : 1),
        advance((back ? 1 : axis.stride) * source_step),
        starts_{0} {
    const Index count = back ? axis.inputs : axis.outputs;
    taps_.reserve(count * axis.taps);
    for (auto* list : {&starts_, &grouped, &alone}) list->reserve(count + 1);
    for (Index i = 0; i < count; ++i) {
      for (Index tap = 0; tap < axis.taps; ++tap) {
        const Index shift = tap * axis.dilation - axis.padding;
        if (back && (i - shift) % axis.stride != 0) continue;
        const Index source = back ? (i - shift) / axis.stride : i * axis.stride + shift;
        if (source < 0 || source >= (back ? axis.outputs : axis.inputs)) continue;
        taps_.push_back({tap * weight_step, source * source_step});
      }
      starts_.push_back(taps_.size());
    }
    for (Index first = 0; first < std::min(period, size()); ++first) {
      for (Index i = first; i < size(); i += period) {
        const Index last = i + (kPixels - 1) * period;
        const bool alike = last < size() && HaveSameTaps(i, last);
        (alike ? grouped : alone).push_back(i);
        if (alike) i = last;
      }
    }
  }

  Index size() const { return starts_.size() - 1; }
  ffi::Span<const Tap> operator[](Index i) const {
    return {taps_.data() + starts_[i], size_t(starts_[i + 1] - starts_[i])};
  }

  // Away from the edges, pixels `period` apart have the same taps, with sources `advance` apart.
  const Index period, advance;
  // The first of each `kPixels` such pixels, and the rest.
  std::vector<Index> grouped, alone;

 private:
  bool HaveSameTaps(Index i, Index j) const {
    const auto a = (*this)[i], b = (*this)[j];
    const auto same = [](Tap s, Tap t) { return s.weight == t.weight; };
    return a.size() > 0 && std::equal(a.begin(), a.end(), b.begin(), b.end(), same);
  }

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

  // Calls visit(lanes, vectors, pixels, offset in the result, channel, taps) for some rows of the
  // batch, a few pixels and vectors at a time. The pixels lie `columns.period` apart, and their
  // sources `columns.advance`. taps(add) calls add(offset of a weight, offset of its first source).
  template <typename Visit>
  INLINED void Over(Range batch_rows, Visit visit) const {
    const Index width = columns.size(), size = channels;
    for (Index row = batch_rows.begin; row < batch_rows.end; ++row) {
      const auto above = rows[row % rows.size()];
      const Index start = row / rows.size() * image;
      const auto group = [&](auto pixels, Index x) FLAT {
        const auto beside = columns[x];
        const auto each = [&](auto lanes, auto vectors, Index c) FLAT {
          const auto taps = [&](auto add) FLAT {
            for (const Tap i : above) {
              for (const Tap j : beside)
                add(i.weight + j.weight + c, start + i.source + j.source + c);
            }
          };
          visit(lanes, vectors, pixels, (row * width + x) * size + c, c, taps);
        };
        ForEachGroup<kLanes, kVectors>(size, each);
      };
      for (const Index x : columns.grouped) group(Constant<kPixels>{}, x);
      for (const Index x : columns.alone) group(Constant<1>{}, x);
    }
  }
};

void Filter(ffi::ThreadPool& pool, const Walk& walk, const float* source, const float* w,
            const Tensor& result, const Finish finish) {
  const Index rows = result.dimensions()[0] * walk.rows.size();
  const Split tasks{
      rows, std::min(rows, RoundUp(CeilDiv(result.element_count(), kTaskFloats), Threads(pool)))};
  const Index advance = walk.columns.advance, step = walk.columns.period * walk.channels;
  float* y = result.typed_data();
  const bool is_large = Index(result.element_count()) > kCachedFloats;
  const auto filter = [=](auto lanes, auto vectors, auto pixels, Index offset, Index c,
                          auto taps) FLAT {
    constexpr int Lanes = lanes, Vectors = vectors, Pixels = pixels;
    Floats<Lanes> sums[Pixels][Vectors] = {};
    taps([&](Index weight, Index first) FLAT {
      UNROLLED for (int v = 0; v < Vectors; ++v) {
        const auto factor = Load<Lanes>(w + weight + v * Lanes);
        UNROLLED for (int p = 0; p < Pixels; ++p) {
          sums[p][v] += factor * Load<Lanes>(source + first + p * advance + v * Lanes);
        }
      }
    });
    const auto pixel = [=](int p) { return offset + p * step; };
    finish.Apply<Lanes>(sums, c, pixel, [](int v) { return v * Lanes; });
    UNROLLED for (int p = 0; p < Pixels; ++p) {
      const Index at = pixel(p);
      UNROLLED for (int v = 0; v < Vectors; ++v) {
        if (is_large) FetchOn(y + at + v * Lanes);
        Store(y + at + v * Lanes, sums[p][v]);
      }
    }
  };
  ParallelFor(pool, tasks.parts, 3.0 * result.element_count(),
              [&](Index task) { walk.Over(tasks[task], filter); });
}

void Forward(ffi::ThreadPool& pool, Tensor x, Tensor w, Tensor y, Sizes window, Finish finish) {
  Filter(pool, Walk(x, y, window, false), x.typed_data(), w.typed_data(), y, finish);
}

void InputGradient(ffi::ThreadPool pool, Tensor dy, Tensor w, ffi::Result<Tensor> dx,
                   Sizes window) {
  Filter(pool, Walk(*dx, dy, window, true), dy.typed_data(), w.typed_data(), *dx, {});
}

void FilterGradient(ffi::ThreadPool pool, Tensor x, Tensor dy, ffi::Result<Tensor> dw,
                    Sizes window) {
  const Walk walk(x, dy, window, false);
  const Index rows = dy.dimensions()[0] * walk.rows.size();
  const Split runs{rows, std::min({rows, kRuns, CeilDiv(dy.element_count(), kTaskFloats)})};
  const Partials partials(dw->typed_data(), dw->element_count(), runs.parts);
  const Index advance = walk.columns.advance, step = walk.channels;
  ParallelFor(pool, runs.parts, 2.0 * dy.element_count(), [&](Index run) {
    const float *inputs = x.typed_data(), *all_errors = dy.typed_data();
    float* sums = partials[run];
    const auto add = [=](auto lanes, auto vectors, auto pixels, Index offset, Index,
                         auto taps) FLAT {
      constexpr int Lanes = lanes, Vectors = vectors, Pixels = pixels;
      Floats<Lanes> errors[Pixels][Vectors];
      UNROLLED for (int i = 0; i < Pixels * Vectors; ++i) {
        const Index p = i / Vectors, v = i % Vectors;
        FetchOn(all_errors + offset + p * step + v * Lanes);
        errors[p][v] = Load<Lanes>(all_errors + offset + p * step + v * Lanes);
      }
      taps([&](Index weight, Index first) FLAT {
        UNROLLED for (int v = 0; v < Vectors; ++v) {
          auto sum = Load<Lanes>(sums + weight + v * Lanes);
          UNROLLED for (int p = 0; p < Pixels; ++p) {
            sum += errors[p][v] * Load<Lanes>(inputs + first + p * advance + v * Lanes);
          }
          Store(sums + weight + v * Lanes, sum);
        }
      });
    };
    std::fill_n(sums, dw->element_count(), 0.0f);
    walk.Over(runs[run], add);
  });
  partials.Add(pool);
}

}  // namespace

// No array may be empty.
SAMEDIFF_HANDLER(depthwise, (Finishing<Forward, Tensor>))
SAMEDIFF_HANDLER(depthwise_dx, InputGradient)
SAMEDIFF_HANDLER(depthwise_dw, FilterGradient)

}  // namespace samediff::depthwise
