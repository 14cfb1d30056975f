#include "multiply.h"

#include "simd.h"

#define UNROLLED _Pragma("GCC unroll 16")

namespace samediff {
namespace {

// A tile of sums stays in registers, beside one row of b and one element of a. SSE has no fused
// multiply-add and needs another for the product.
constexpr int kMaxVectors = kRegisters == 32 ? 4 : kLanes == 8 ? 3 : 2;
constexpr int TileRows(int vectors) { return std::min(kRegisters * 3 / 4 / vectors, 8); }

// A panel of b stays in the first-level cache while all rows of a pass over it.
constexpr Index kPanelFloats = 5 * 1024;
constexpr Index kMaxDepth = std::max<Index>(kPanelFloats / (kMaxVectors * kLanes), 128);

// A copy of a few columns of b, `Vectors` vectors wide.
template <int Lanes, int Vectors>
class Panel {
 public:
  Panel(const Dense& b, Range depth, Range columns) : depth_(depth), columns_(columns) {
    for (Index k = 0; k < depth.size(); ++k) {
      const float* row = b.data + (depth.begin + k) * b.pitch;
      UNROLLED for (int v = 0; v < Vectors; ++v) packed_[k][v] = Load<Lanes>(row + Column(v));
    }
  }

  // Kept out of line, so that the inner loop has the registers to itself.
  __attribute__((noinline)) void Multiply(const Gathered& a, const Scattered& c, Mode mode) const {
    const Index count = a.rows.size();
    for (Index first = 0; first < count; first += kRows) {
      // A ragged tile repeats its last row and stores it once.
      const float* rows[kRows];
      UNROLLED for (int r = 0; r < kRows; ++r) {
        rows[r] = a.data + a.rows[std::min(first + r, count - 1)];
      }

      Floats<Lanes> sums[kRows][Vectors] = {};
      const Index* offsets = a.columns.data() + depth_.begin;
      for (Index k = 0; k < depth_.end - depth_.begin; ++k) {
        UNROLLED for (int r = 0; r < kRows; ++r) {
          const float element = rows[r][offsets[k]];
          UNROLLED for (int v = 0; v < Vectors; ++v) sums[r][v] += element * packed_[k][v];
        }
      }

      UNROLLED for (int r = 0; r < kRows; ++r) {
        if (first + r < count) Write(sums[r], c.data + c.rows[first + r], mode);
      }
    }
  }

 private:
  static constexpr int kRows = TileRows(Vectors);

  // The last vector ends where the panel ends, so it may repeat columns of the one before.
  Index Column(int v) const {
    return v < Vectors - 1 ? columns_.begin + v * Lanes : columns_.end - Lanes;
  }

  // Loads come before stores, so that a repeated column is added to once.
  __attribute__((always_inline)) void Write(Floats<Lanes>* sums, float* row, Mode mode) const {
    if (mode == Mode::kAdd) {
      UNROLLED for (int v = 0; v < Vectors; ++v) sums[v] += Load<Lanes>(row + Column(v));
    }
    UNROLLED for (int v = 0; v < Vectors; ++v) Store(row + Column(v), sums[v]);
  }

  const Range depth_, columns_;
  Floats<Lanes> packed_[kMaxDepth][Vectors];
};

template <int Lanes, int Vectors = kMaxVectors>
void MultiplyPanel(const Gathered& a, const Dense& b, const Scattered& c, Mode mode, Range depth,
                   Range columns) {
  if constexpr (Vectors > 1) {
    if (columns.size() <= (Vectors - 1) * Lanes) {
      return MultiplyPanel<Lanes, Vectors - 1>(a, b, c, mode, depth, columns);
    }
  }
  Panel<Lanes, Vectors>(b, depth, columns).Multiply(a, c, mode);
}

}  // namespace

Offsets Strided(Index count, Index step) {
  Offsets offsets(count);
  for (Index i = 0; i < count; ++i) offsets[i] = i * step;
  return offsets;
}

void Multiply(const Gathered& a, const Dense& b, const Scattered& c, Mode mode) {
  WithLanes(b.columns, [&](auto lanes) {
    constexpr int Lanes = decltype(lanes)::value;
    const Split depths = Split::AtMost(kMaxDepth, a.columns.size());
    // The last panel is the widest, so a ragged last vector has one before it to step back over.
    const Split panels = Split::AtMost(kMaxVectors, CeilDiv(b.columns, Lanes));
    for (Index d = 0; d < depths.parts; ++d) {
      for (Index p = 0; p < panels.parts; ++p) {
        const Range columns = Range{panels[p].begin * Lanes, panels[p].end * Lanes};
        MultiplyPanel<Lanes>(a, b, c, d == 0 ? mode : Mode::kAdd, depths[d],
                             columns.Within(b.columns));
      }
    }
  });
}

}  // namespace samediff
