// Threads for the kernels that run without XLA.
#pragma once

#include <cstdint>

#include "range.h"

namespace samediff::workers {

// Has one of `count` threads call task(data), some time. The threads start when first needed.
void Schedule(Index count, void (*task)(void*), void* data);

// While it lives, this thread takes denormal numbers for 0, as those of XLA do.
class FlushDenormals {
 public:
  FlushDenormals();
  ~FlushDenormals();

 private:
  const std::uint64_t before_;
};

}  // namespace samediff::workers
