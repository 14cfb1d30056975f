// A sum that several tasks work on. Each has a part of its own, and the parts are added in order,
// so the threads decide no bit of the result.
#pragma once

#include "handler.h"
#include "scratch.h"

namespace samediff {

class Partials {
 public:
  // The first part is `total` itself. The tasks must initialize their parts.
  Partials(float* total, Index size, Index parts)
      : total_(total), size_(size), parts_(parts), others_((parts - 1) * OddLines(size)) {}

  float* operator[](Index part) const {
    return part == 0 ? total_ : others_.get() + (part - 1) * OddLines(size_);
  }

  void Add(ffi::ThreadPool& pool) const {
    const Split pieces = Split::AtMost(4096, size_);
    ParallelFor(pool, pieces.parts, double(size_) * (parts_ - 1) / 2, [&](Index task) {
      const Range piece = pieces[task];
      for (Index part = 1; part < parts_; ++part) {
        const float* source = (*this)[part];
        for (Index i = piece.begin; i < piece.end; ++i) total_[i] += source[i];
      }
    });
  }

 private:
  float* const total_;
  const Index size_, parts_;
  const Scratch others_;
};

}  // namespace samediff
