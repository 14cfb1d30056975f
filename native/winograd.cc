// Convolution by 3x3 or 5x5 filters at stride 1 through Winograd's F(4x4, 3x3) and F(2x2, 5x5),
// which need a quarter and about a third of the multiplications. A tile of 6x6 inputs becomes 36
// planes, each plane is a matrix product over the channels, and the 36 products become 4x4 or 2x2
// outputs.

#include "finish.h"
#include "multiply.h"
#include "partials.h"

namespace samediff::winograd {
namespace {

constexpr Index kPlanes = 36;
constexpr Index kBlockFloats = 1 << 17;  // The planes of a block stay in the second-level cache.
constexpr Index kTileGroup = 8;
constexpr Index kRuns = 8, kTilesInRun = 256;  // Each run transforms a whole filter.

template <int R, int C>
struct Matrix {
  static constexpr int kRows = R, kColumns = C;
  float at[R][C];

  constexpr Matrix<C, R> Transposed() const {
    Matrix<C, R> result{};
    for (int i = 0; i < R * C; ++i) result.at[i % C][i / C] = at[i / C][i % C];
    return result;
  }
};

// The polynomials are evaluated at 0, ±a, ±b and infinity. These points lose a third as many
// digits as the usual 1 and 2.
constexpr float a = 0.70710678f, b = 1.41421356f;
constexpr Matrix<6, 6> kFromInputs{{{1, 0, -2.5, 0, 1, 0},
                                    {0, -b, -2, a, 1, 0},
                                    {0, b, -2, -a, 1, 0},
                                    {0, -a, -0.5, b, 1, 0},
                                    {0, a, -0.5, -b, 1, 0},
                                    {0, 1, 0, -2.5, 0, 1}}};

// Row i has scales[i] times the powers of point i. Infinity sees only the highest one.
template <int Count>
constexpr Matrix<6, Count> Powers(const float (&scales)[5]) {
  constexpr float kPoints[] = {0, a, -a, b, -b}, kSquares[] = {0, 0.5, 0.5, 2, 2};
  Matrix<6, Count> result{};
  for (int i = 0; i < 5; ++i) {
    for (int k = 0; k < Count; ++k) {
      result.at[i][k] =
          k > 1 ? result.at[i][k - 2] * kSquares[i] : scales[i] * (k ? kPoints[i] : 1);
    }
  }
  result.at[5][Count - 1] = 1;
  return result;
}

// For a filter of `Taps` by `Taps`.
template <int Taps>
struct Transforms {
  static constexpr int kOutputs = 7 - Taps;
  static constexpr auto kFromFilter = Powers<Taps>({1, -2 / 3.f, -2 / 3.f, 1 / 6.f, 1 / 6.f});
  static constexpr auto kFromOutputs = Powers<kOutputs>({1, 1, 1, 1, 1});
  static constexpr auto kToFilter = kFromFilter.Transposed();
  static constexpr auto kToOutputs = kFromOutputs.Transposed();
};

// Calls `body` with 3 or 5, as a constant.
template <typename Body>
void WithTaps(Index taps, Body body) {
  taps == 3 ? body(Constant<3>{}) : body(Constant<5>{});
}

using Vector = Floats<kLanes>;

template <const auto& M>
INLINED Vector RowTimes(int row, const Vector* x) {
  Vector sum = -Vector{};  // Adding to -0 changes nothing, so the compiler drops it.
  UNROLLED for (int k = 0; k < M.kColumns; ++k) {
    if (M.at[row][k] != 0) sum += M.at[row][k] * x[k];
  }
  return sum;
}

// Calls write(i, j, value) for each element of M X transpose(M), where X is read(i, j).
template <const auto& M, typename Read, typename Write>
INLINED void Transform(Read read, Write write) {
  Vector half[M.kRows][M.kColumns];
  UNROLLED for (int j = 0; j < M.kColumns; ++j) {
    Vector column[M.kColumns];
    UNROLLED for (int k = 0; k < M.kColumns; ++k) column[k] = read(k, j);
    UNROLLED for (int i = 0; i < M.kRows; ++i) half[i][j] = RowTimes<M>(i, column);
  }
  UNROLLED for (int i = 0; i < M.kRows; ++i) {
    UNROLLED for (int j = 0; j < M.kRows; ++j) write(i, j, RowTimes<M>(j, half[i]));
  }
}

// 36 matrices of one size, in memory of their own unless that is given.
class Planes {
 public:
  Planes(Index rows, Index columns, float* given = nullptr)
      : shape_{nullptr, rows, RoundUp(columns, kLanes)},
        stride_(OddLines(shape_.size())),
        own_(given ? 0 : kPlanes * stride_),
        data_(given ? given : own_.get()) {}

  Panels operator[](Index plane) const {
    return {data_ + plane * stride_, shape_.depth, shape_.columns};
  }

  // For a matrix that is not in panels: the same memory, row after row.
  Index pitch() const { return shape_.columns; }
  float* Row(Index row) const { return data_ + row * pitch(); }

  // Reading and writing one place, given in the first plane, of all planes.
  auto Reader(const float* place) const {
    return [place, stride = stride_](int i, int j) {
      return Load<kLanes>(place + (6 * i + j) * stride);
    };
  }
  auto Writer(float* place) const {
    return [place, stride = stride_](int i, int j, Vector x) {
      Store(place + (6 * i + j) * stride, x);
    };
  }

 private:
  const Panels shape_;
  const Index stride_;
  const Scratch own_;
  float* const data_;
};

// The pixels of one tile in some images. Part of it may lie outside them.
struct Tile {
  Index offset, row, channels;
  Range rows, columns;

  bool Has(int i, int j) const {
    return i >= rows.begin && i < rows.end && j >= columns.begin && j < columns.end;
  }
  Index At(int i, int j) const { return offset + i * row + j * channels; }
};

// The tiles that cover the outputs, counted across the batch.
struct Tiling {
  Index step, down, across, count;

  Tiling(const Tensor& y, Index step)
      : step(step),
        down(CeilDiv(y.dimensions()[1], step)),
        across(CeilDiv(y.dimensions()[2], step)),
        count(y.dimensions()[0] * down * across) {}

  Tile In(const Tensor& images, Index tile, Index top_padding = 0, Index left_padding = 0) const {
    const auto shape = images.dimensions();
    const Index top = tile / across % down * step - top_padding,
                left = tile % across * step - left_padding;
    const Index pixel = (tile / across / down * shape[1] + top) * shape[2] + left;
    return {pixel * shape[3],
            shape[2] * shape[3],
            shape[3],
            {-top, shape[1] - top},
            {-left, shape[2] - left}};
  }

  Range After(Range tiles) const {
    return Range{tiles.end, tiles.end + tiles.size()}.Within(count);
  }

  // Adds the rows of pixels that these tiles cover to what is fetched ahead.
  void Want(Ahead& ahead, const Tensor& images, Range tiles) const {
    if (tiles.size() == 0 || Index(images.element_count()) <= kCachedFloats) return;
    const Index first = In(images, tiles.begin / across * across).offset;
    const Tile last = In(images, (tiles.end - 1) / across * across);
    ahead.Add(images.typed_data() + first, 1, 0, last.offset + step * last.row - first);
  }
};

// Where a run of channels does not fill its last vector, that one steps back. In the planes of the
// outputs each vector still has a place of its own, `slot`.
template <typename Body>
INLINED void ForEachSlot(Range channels, Body body) {
  for (Index slot = channels.begin; slot < channels.end; slot += kLanes) {
    body(slot, std::min(slot, channels.end - kLanes));
  }
}

// Transforms all channels of a tile. place(slot, channel) is where a vector goes in the first
// plane.
template <const auto& M, typename Place>
void ReadTile(const float* images, const Tile tile, const Planes& planes, Place place) {
  static constexpr float kZeros[kLanes] = {};
  const bool whole = tile.Has(0, 0) && tile.Has(M.kColumns - 1, M.kColumns - 1);
  ForEachSlot({0, tile.channels}, [&](Index slot, Index c) {
    const auto write = planes.Writer(place(slot, c));
    const auto at = [&](int i, int j) { return images + tile.At(i, j) + c; };
    if (whole) return Transform<M>([&](int i, int j) { return Load<kLanes>(at(i, j)); }, write);
    Transform<M>([&](int i, int j) { return Load<kLanes>(tile.Has(i, j) ? at(i, j) : kZeros); },
                 write);
  });
}

void ReadInputs(const Tensor& x, const Tiling& tiling, Range tiles, Sizes window,
                const Planes& planes) {
  for (Index t = 0; t < tiles.size(); ++t) {
    const Tile tile = tiling.In(x, tiles.begin + t, window[2], window[6]);
    ReadTile<kFromInputs>(x.typed_data(), tile, planes,
                          [&](Index, Index c) { return planes.Row(t) + c; });
  }
}

double Work(const Tiling& tiling, Index inputs, Index outputs) {
  return double(tiling.count) * kPlanes * inputs * outputs / kLanes;
}

template <int Taps>
void ReadFilter(ffi::ThreadPool& pool, const float* w, Index inputs, Index outputs,
                const Planes& filter) {
  const Split rows = Split::AtMost(kLanes, inputs);
  ParallelFor(pool, rows.parts, 16.0 * inputs * outputs, [&](Index task) {
    for (Index c = rows[task].begin; c < rows[task].end; ++c) {
      ForEachSlot({0, outputs}, [&](Index slot, Index k) {
        const float* taps = w + c * outputs + k;
        Transform<Transforms<Taps>::kFromFilter>(
            [=](int i, int j) { return Load<kLanes>(taps + (Taps * i + j) * inputs * outputs); },
            filter.Writer(filter[0].At(c, slot)));
      });
    }
  });
}

// Each sum is one task's, so the cut may go by the threads without changing a bit.
template <int Taps>
void Convolve(ffi::ThreadPool& pool, Tensor x, const Planes& filter, Tensor y, Sizes window,
              Finish finish) {
  const Index inputs = x.dimensions()[3], outputs = y.dimensions()[3];
  const Index threads = Threads(pool);
  const Tiling tiling(y, Transforms<Taps>::kOutputs);
  const Index groups = CeilDiv(tiling.count, kTileGroup);
  const Index most = std::max<Index>(kBlockFloats / kPlanes / (inputs + outputs) / kTileGroup, 2);
  const Split blocks{groups, std::max(CeilDiv(groups, most), std::min(groups / 2, threads))};
  // Too few tiles for all threads: they share out the outputs, each at least two vectors.
  const Split shares{CeilDiv(outputs, kLanes),
                     std::clamp<Index>(outputs / (2 * kLanes), 1, CeilDiv(threads, blocks.parts))};
  const Offsets channels = Strided(inputs, 1);
  ParallelFor(
      pool, blocks.parts * shares.parts, 4 * Work(tiling, inputs, outputs), [&](Index task) {
        const Range tiles = blocks[task / shares.parts].Times(kTileGroup).Within(tiling.count);
        const Range slots = shares[task % shares.parts].Times(kLanes);
        const Planes in(tiles.size(), inputs), out(tiles.size(), outputs);
        ReadInputs(x, tiling, tiles, window, in);
        const Offsets in_rows = Strided(tiles.size(), in.pitch()),
                      out_rows = Strided(tiles.size(), out.pitch());
        Ahead ahead;
        tiling.Want(ahead, x, tiling.After(tiles));
        tiling.Want(ahead, y, tiles);
        for (Index p = 0; p < kPlanes; ++p) {
          Multiply({in[p].data, in_rows, channels}, filter[p], slots, {out[p].data, out_rows},
                   Mode::kOverwrite, &ahead);
        }
        for (Index t = 0; t < tiles.size(); ++t) {
          const Tile tile = tiling.In(y, tiles.begin + t);
          ForEachSlot(slots.Within(outputs),
                      [&, finish, target = y.typed_data()](Index slot, Index k) {
                        Transform<Transforms<Taps>::kToOutputs>(
                            out.Reader(out.Row(t) + slot), [&](int i, int j, Vector value) {
                              const Index offset = tile.At(i, j) + k;
                              if (tile.Has(i, j))
                                Store(target + offset, finish.Apply<kLanes>(value, k, offset));
                            });
                      });
        }
      });
}

void Forward(ffi::ThreadPool& pool, Tensor x, Tensor w, Tensor y, Sizes window, Finish finish) {
  const Index inputs = x.dimensions()[3], outputs = y.dimensions()[3];
  const Planes filter(inputs, outputs);
  WithTaps(window[0], [&](auto taps) {
    ReadFilter<taps>(pool, w.typed_data(), inputs, outputs, filter);
    Convolve<taps>(pool, x, filter, y, window, finish);
  });
}

// `layout` is the filter's inputs and outputs.
void Pack(ffi::ThreadPool pool, Array w, ffi::Result<Array> packed, Sizes layout) {
  const Planes filter(layout[0], layout[1], packed->typed_data());
  WithTaps(w.element_count() == size_t(9 * layout[0] * layout[1]) ? 3 : 5, [&](auto taps) {
    ReadFilter<taps>(pool, w.typed_data(), layout[0], layout[1], filter);
  });
}

void ForwardPacked(ffi::ThreadPool& pool, Tensor x, Tensor w, Tensor y, Sizes window,
                   Finish finish) {
  const Planes filter(x.dimensions()[3], y.dimensions()[3], w.typed_data());
  WithTaps(window[0], [&](auto taps) { Convolve<taps>(pool, x, filter, y, window, finish); });
}

// Each plane's gradient is transpose(inputs) dy, summed over runs of tiles.
template <int Taps>
void SumOverTiles(ffi::ThreadPool& pool, Tensor x, Tensor dy, Tensor dw, Sizes window) {
  const Index inputs = x.dimensions()[3], outputs = dy.dimensions()[3];
  const Tiling tiling(dy, Transforms<Taps>::kOutputs);
  const Split blocks = Split::AtMost(inputs + outputs > 128 ? 64 : 32, tiling.count);
  const Split runs{blocks.parts, std::min(blocks.parts, std::clamp(tiling.count / kTilesInRun,
                                                                   kRuns / 2, kRuns))};
  const Partials partials(dw.typed_data(), dw.element_count(), runs.parts);

  ParallelFor(pool, runs.parts, Work(tiling, inputs, outputs), [&](Index run) {
    const Planes in(blocks.largest(), inputs), out(blocks.largest(), outputs),
        sums(inputs, outputs);
    const Offsets channels = Strided(inputs, 1), sum_rows = Strided(inputs, sums.pitch());
    for (Index block = runs[run].begin; block < runs[run].end; ++block) {
      const Range tiles = blocks[block];
      ReadInputs(x, tiling, tiles, window, in);
      for (Index t = 0; t < tiles.size(); ++t) {
        ReadTile<Transforms<Taps>::kFromOutputs>(
            dy.typed_data(), tiling.In(dy, tiles.begin + t), out,
            [&](Index slot, Index) { return out[0].At(t, slot); });
      }
      const Offsets in_rows = Strided(tiles.size(), in.pitch());
      const Mode mode = block == runs[run].begin ? Mode::kOverwrite : Mode::kAdd;
      Ahead ahead;
      tiling.Want(ahead, x, tiling.After(tiles));
      for (Index p = 0; p < kPlanes; ++p) {
        Multiply({in[p].data, channels, in_rows}, out[p], {0, out.pitch()},
                 {sums[p].data, sum_rows}, mode, &ahead);
      }
    }
    for (Index c = 0; c < inputs; ++c) {
      ForEachSlot({0, outputs}, [&](Index slot, Index k) {
        float* taps = partials[run] + c * outputs + k;
        Transform<Transforms<Taps>::kToFilter>(
            sums.Reader(sums.Row(c) + slot), [=](int i, int j, Vector value) {
              Store(taps + (Taps * i + j) * inputs * outputs, value);
            });
      });
    }
  });
  partials.Add(pool);
}

void FilterGradient(ffi::ThreadPool pool, Tensor x, Tensor dy, ffi::Result<Tensor> dw,
                    Sizes window) {
  WithTaps(window[0], [&](auto taps) { SumOverTiles<taps>(pool, x, dy, *dw, window); });
}

}  // namespace

// All need at least a vector of channels on each side.
SAMEDIFF_HANDLER(winograd, (Finishing<Forward, Tensor>))
SAMEDIFF_HANDLER(pack_winograd, Pack)
SAMEDIFF_HANDLER(winograd_packed, (Finishing<ForwardPacked, Tensor>))
SAMEDIFF_HANDLER(winograd_dw, FilterGradient)

}  // namespace samediff::winograd
