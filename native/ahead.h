// Memory that a kernel will want next. The micro-kernel fetches it a few lines at a time, between
// its sums: asked for all at once, it would keep the processor waiting as long as reading it does.
#pragma once

#include "scratch.h"
#include "simd.h"

namespace samediff {

constexpr Index kCachedFloats = 1 << 17;  // An array up to this size is in the cache already.

// In a pass through a large array, asks for what comes this much later. The processor's own
// fetching starts anew on each page.
INLINED void FetchOn(const float* place) { __builtin_prefetch(place + 2048, 0, 2); }

class Ahead {
 public:
  // What is added last comes first. An address may be wrong: that costs time, and nothing else.
  void Add(const float* data, Index rows, Index pitch, Index width) {
    if (count_ < kMostBlocks) blocks_[count_++] = {data, rows, pitch, width, 0};
  }

  int count() const { return count_; }

  // Drops all but the first `count` blocks.
  void Keep(int count) { count_ = std::min(count_, count); }

  // Asks for the next piece of a row, into the second-level cache.
  INLINED void Fetch() {
    Block& block = blocks_[count_ - 1];
    UNROLLED for (int j = 0; j <= kPieceFloats; j += kLineFloats) {
      __builtin_prefetch(block.row + block.column + j, 0, 2);
    }
    if ((block.column += kPieceFloats) < block.width) return;
    block.column = 0;
    block.row += block.pitch;
    count_ -= --block.rows == 0;
  }

 private:
  static constexpr int kMostBlocks = 8, kPieceFloats = 64;

  struct Block {
    const float* row;
    Index rows, pitch, width, column;
  };

  Block blocks_[kMostBlocks];
  int count_ = 0;
};

}  // namespace samediff
