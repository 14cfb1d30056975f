// The one micro-kernel: a matrix product that finds its operands through tables of offsets,
// so that the windows of an image are a matrix without being copied into one.
#pragma once

#include <vector>

#include "ahead.h"
#include "range.h"
#include "simd.h"

namespace samediff {

using Offsets = std::vector<Index>;

// The offsets 0, step, 2 * step and so on.
Offsets Strided(Index count, Index step);

// Element (i, k) is data[rows[i] + columns[k]].
struct Gathered {
  const float* data;
  const Offsets& rows;
  const Offsets& columns;
};

// Element (k, j) is data[k * pitch + j * step]. Either `step` or `pitch` is 1.
struct Dense {
  const float* data;
  Index pitch, columns, step = 1;
  const Index* picks = nullptr;  // With a `step` of 1 it may have only these rows.

  // Without its first `k` rows.
  Dense From(Index k) const {
    return {picks ? data : data + k * pitch, pitch, columns, step, picks ? picks + k : nullptr};
  }
};

// A tile of sums stays in registers, beside one row of b and one element of a. SSE has no fused
// multiply-add and needs another for the product.
constexpr int kPanelVectors = kRegisters == 32 ? 4 : kLanes == 8 ? 3 : 2;
constexpr Index kPanelWidth = kPanelVectors * kLanes;

// A matrix as narrow panels, which `Multiply` reads in place. It copies any other b into that form.
struct Panels {
  float* data;
  Index depth, columns;

  Index pitch() const { return std::min(kPanelWidth, RoundUp(columns, kLanes)); }
  Index size() const { return CeilDiv(columns, kPanelWidth) * depth * pitch(); }

  float* At(Index k, Index j) const {
    return data + (j / kPanelWidth * depth + k) * pitch() + j % kPanelWidth;
  }

  // Copies b to the columns from `first`.
  void Fill(const Dense& b, Index first = 0) const;
};

class Finish;

// Element (i, j) is data[rows[i] + j]. Rows that are added to may overlap.
struct Scattered {
  float* data;
  const Offsets& rows;
  // What is done to the whole sums, and where `data` lies in the result that it knows.
  const Finish* finish = nullptr;
  Index offset = 0, channel = 0;

  // Without its first `j` columns.
  Scattered From(Index j) const { return {data + j, rows, finish, offset + j, channel + j}; }
};

enum class Mode { kOverwrite, kAdd };

// Computes c = a b, or c += a b, on this thread. `a` needs at least one column. Meanwhile it
// fetches what the caller wants `later`.
void Multiply(const Gathered& a, const Dense& b, const Scattered& c, Mode mode,
              Ahead* later = nullptr);

// The same for some columns of b and c. They start at a multiple of `kLanes`.
void Multiply(const Gathered& a, const Panels& b, Range columns, const Scattered& c, Mode mode,
              Ahead* later = nullptr);

}  // namespace samediff
