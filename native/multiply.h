// The one micro-kernel: a matrix product that finds its operands through tables of offsets,
// so that the windows of an image are a matrix without being copied into one.
#pragma once

#include <vector>

#include "range.h"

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

// Element (k, j) is data[k * pitch + j].
struct Dense {
  const float* data;
  Index pitch, columns;
};

// Element (i, j) is data[rows[i] + j]. Rows that are added to may overlap.
struct Scattered {
  float* data;
  const Offsets& rows;
};

enum class Mode { kOverwrite, kAdd };

// Computes c = a b, or c += a b, on this thread. `a` needs at least one column.
void Multiply(const Gathered& a, const Dense& b, const Scattered& c, Mode mode);

}  // namespace samediff
