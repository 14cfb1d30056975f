// Rows of zeros, as the masked steps of sequences and their errors are. A product may leave them
// out where the other factor is finite, and that changes no value of it.
#pragma once

#include "multiply.h"

namespace samediff {

// For most rows the first value tells.
inline bool IsZero(const float* row, Index size) {
  if (row[0] != 0) return false;
  for (Index first = 0; first < size; first += 4 * kLanes) {
    int some = 0;
    for (Index i = first, end = std::min(first + 4 * kLanes, size); i < end; ++i)
      some |= row[i] != 0;
    if (some) return false;
  }
  return true;
}

inline bool IsFinite(const float* row, Index size) {
  const auto zeros = [=](auto lanes, Index i) { return Load<decltype(lanes)::value>(row + i) * 0; };
  return Sum(size, zeros) == 0;
}

inline bool IsFinite(const Dense& b, Index depth) {
  const bool by_rows = b.step == 1;
  for (Index i = 0; i < (by_rows ? depth : b.columns); ++i) {
    if (!IsFinite(b.data + i * (by_rows ? b.pitch : b.step), by_rows ? b.columns : depth))
      return false;
  }
  return true;
}

}  // namespace samediff
