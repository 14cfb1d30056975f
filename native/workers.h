// Threads for the kernels that run without XLA.
#pragma once

#include <cstdint>
#include <thread>

#include "range.h"

namespace samediff::workers {

// Has one of `count` threads call task(data), some time. The threads start when first needed.
void Schedule(Index count, void (*task)(void*), void* data);

// Where a thread ran when it asked for help.
class Caller {
 public:
  Caller();

  // Linux may wake a helper on its caller's core, and leave the two there for milliseconds while
  // another core idles. If this thread is such a helper, it moves away. It is bound to no core.
  void MakeRoom() const;

 private:
  const std::thread::id thread_;
  const int core_;
};

// While it lives, this thread takes denormal numbers for 0, as those of XLA do.
class FlushDenormals {
 public:
  FlushDenormals();
  ~FlushDenormals();

 private:
  const std::uint64_t before_;
};

}  // namespace samediff::workers
