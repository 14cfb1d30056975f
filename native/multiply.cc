#include "multiply.h"

#include "simd.h"

#define UNROLLED _Pragma("GCC unroll 16")

namespace samediff {
namespace {

// A tile of sums stays in registers, beside one row of b and one element of a. SSE has no fused
// multiply-add and needs another for the product.
constexpr int kMaxVectors = kRegisters == 32 ? 4 : kLanes == 8 ? 3 : 2;
constexpr int TileRows(int vectors) { return std::min(kRegisters * 3 / 4 / vectors, 8); }

constexpr int kLineFloats = 16;

// A panel of b stays in the first-level cache while all rows of a pass over it.
constexpr Index kPanelFloats = 5 * 1024;
constexpr Index kMaxDepth = std::max<Index>(kPanelFloats / (kMaxVectors * kLanes), 128);

// A copy of a few columns of b, `Vectors` vectors wide.
template <int Lanes, int Vectors>
class Panel {
 public:
  Panel(const Dense& b, Range depth, Range columns) : depth_(depth), columns_(columns) {
    const float* row = b.data + depth.begin * b.pitch + columns.begin;
    for (Index k = 0; k < depth.size(); ++k) {
      UNROLLED for (int v = 0; v < Vectors; ++v) {
        packed_[k][v] = Load<Lanes>(row + k * b.pitch + Column(v, columns.size()));
      }
    }
  }

  // Kept out of line, so that the inner loop has the registers to itself.
  __attribute__((noinline)) void Multiply(const Gathered& a, const Scattered& c, Mode mode) const {
    // Locals, since the compiler must assume that a store to c changes any member.
    const Index count = a.rows.size(), depth = depth_.size(), width = columns_.size();
    const Index *a_rows = a.rows.data(), *c_rows = c.rows.data();
    const Index* offsets = a.columns.data() + depth_.begin;
    const float* source = a.data;
    float* target = c.data + columns_.begin;

    for (Index first = 0; first < count; first += kRows) {
      // A ragged tile repeats its last row and stores it once.
      const float* rows[kRows];
      UNROLLED for (int r = 0; r < kRows; ++r) {
        const Index row = std::min(first + r, count - 1);
        rows[r] = source + a_rows[row];
        // By the time the sums are done, their place in c is in the cache.
        for (int j = 0; j < Vectors * Lanes; j += kLineFloats)
          __builtin_prefetch(target + c_rows[row] + j);
        __builtin_prefetch(target + c_rows[row] + width - 1);
      }

      Floats<Lanes> sums[kRows][Vectors] = {};
      _Pragma("GCC unroll 2") for (Index k = 0; k < depth; ++k) {
        UNROLLED for (int r = 0; r < kRows; ++r) {
          const float element = rows[r][offsets[k]];
          UNROLLED for (int v = 0; v < Vectors; ++v) sums[r][v] += element * packed_[k][v];
        }
      }

      UNROLLED for (int r = 0; r < kRows; ++r) {
        if (first + r < count) Write(sums[r], target + c_rows[first + r], width, mode);
      }
    }
  }

 private:
  static constexpr int kRows = TileRows(Vectors);

  // The last vector ends where the panel ends, so it may repeat columns of the one before.
  static Index Column(int v, Index width) { return v < Vectors - 1 ? v * Lanes : width - Lanes; }

  // Loads come before stores, so that a repeated column is added to once.
  __attribute__((always_inline)) static void Write(Floats<Lanes>* sums, float* row, Index width,
                                                   Mode mode) {
    if (mode == Mode::kAdd) {
      UNROLLED for (int v = 0; v < Vectors; ++v) sums[v] += Load<Lanes>(row + Column(v, width));
    }
    UNROLLED for (int v = 0; v < Vectors; ++v) Store(row + Column(v, width), sums[v]);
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
