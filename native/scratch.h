// Working memory of a kernel.
#pragma once

#include <memory>

#include "range.h"

namespace samediff {

constexpr Index kLineFloats = 16;

// Floats that start a cache line, and are not initialized.
class Scratch {
 public:
  // Asking the allocator for aligned memory takes several times as long.
  explicit Scratch(Index size) : room_(new float[size + kLineFloats - 1]) {}

  float* get() const {
    const std::uintptr_t gap = -reinterpret_cast<std::uintptr_t>(room_.get()) / sizeof(float);
    return room_.get() + gap % kLineFloats;
  }

 private:
  std::unique_ptr<float[]> room_;
};

// An odd number of cache lines with room for `floats`. Rows that lie this far apart do not
// compete for the same few places in the cache.
constexpr Index OddLines(Index floats) { return (CeilDiv(floats, kLineFloats) | 1) * kLineFloats; }

}  // namespace samediff
