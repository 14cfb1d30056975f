// Working memory of a kernel.
#pragma once

#include <memory>
#include <new>

#include "range.h"

namespace samediff {

constexpr Index kLineFloats = 16;

// Floats that start a cache line, and are not initialized.
class Scratch {
 public:
  explicit Scratch(Index size) : data_(new (kLine) float[size]) {}

  float* get() const { return data_.get(); }

 private:
  static constexpr std::align_val_t kLine{kLineFloats * sizeof(float)};

  struct Free {
    void operator()(float* data) const { operator delete[](data, kLine); }
  };

  std::unique_ptr<float[], Free> data_;
};

// An odd number of cache lines with room for `floats`. Rows that lie this far apart do not
// compete for the same few places in the cache.
constexpr Index OddLines(Index floats) { return (CeilDiv(floats, kLineFloats) | 1) * kLineFloats; }

}  // namespace samediff
