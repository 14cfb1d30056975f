#include "handler.h"

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <memory>
#include <mutex>
#include <string_view>
#include <thread>
#include <vector>

#include "workers.h"

namespace samediff {
namespace {

// The last task usually ends sooner than this, and sooner than a sleeping thread would wake.
constexpr std::chrono::microseconds kSpinTime{300};
constexpr Index kSpins = 10000;  // A few microseconds

// Tasks that threads claim one at a time, each from its own share first. So from one kernel to the
// next a thread keeps to the same part of the data, which is in its cache. A helper may start after
// ShareOut has returned: it shares ownership of the job, finds no task left and never touches
// `task_`.
class Job {
 public:
  Job(Split shares, const std::function<void(Index)>& task)
      : shares_(shares), task_(task), taken_(shares.parts) {}

  void Work(Index own) {
    if (own > 0 && taken_[own].count < shares_[own].size()) caller_.MakeRoom();
    Index done = 0;
    for (Index n = 0; n < shares_.parts; ++n) {
      const Index share = (own + n) % shares_.parts;
      const Range tasks = shares_[share];
      for (Index i; (i = taken_[share].count++) < tasks.size(); ++done) Run(tasks.begin + i);
    }
    if (done > 0 && (done_ += done) == shares_.total) {
      std::lock_guard lock(mutex_);
      finished_.notify_one();
    }
  }

  // Waits for tasks that have started, never for queued helpers, which could deadlock a full pool.
  void Wait() {
    const auto deadline = std::chrono::steady_clock::now() + kSpinTime;
    while (done_ < shares_.total && std::chrono::steady_clock::now() < deadline)
      std::this_thread::yield();
    std::unique_lock lock(mutex_);
    finished_.wait(lock, [&] { return done_ == shares_.total; });
    if (error_) std::rethrow_exception(error_);
  }

 private:
  struct alignas(64) Taken {
    std::atomic<Index> count{0};
  };

  void Run(Index i) {
    try {
      task_(i);
    } catch (...) {
      std::lock_guard lock(mutex_);
      error_ = std::current_exception();
    }
  }

  const workers::Caller caller_;
  const Split shares_;
  const std::function<void(Index)>& task_;
  std::vector<Taken> taken_;
  std::atomic<Index> done_{0};
  std::mutex mutex_;
  std::condition_variable finished_;
  std::exception_ptr error_;
};

template <typename Schedule>
void Share(Split shares, const std::function<void(Index)>& task, Schedule schedule) {
  const auto job = std::make_shared<Job>(shares, task);
  try {
    for (Index n = 1; n < shares.parts; ++n) schedule([job, n] { job->Work(n); });
  } catch (const std::bad_alloc&) {
    // Go on with fewer helpers: those that have started are using the caller's stack.
  }
  job->Work(0);
  job->Wait();
}

}  // namespace

void ShareOut(ffi::ThreadPool& pool, Split shares, const std::function<void(Index)>& task) {
  Share(shares, task, [&](auto work) { pool.Schedule(std::move(work)); });
}

void ShareOut(Index helpers, Split shares, const std::function<void(Index)>& task) {
  Share(shares, task, [=](auto work) {
    using Work = decltype(work);
    const auto run = [](void* data) { (*std::unique_ptr<Work>(static_cast<Work*>(data)))(); };
    workers::Schedule(helpers, run, new Work(std::move(work)));
  });
}

void ParallelSteps(ffi::ThreadPool& pool, Index steps, Index parts, double work,
                   const std::function<void(Index, Index)>& task) {
  std::vector<std::atomic<Index>> next(parts);
  std::atomic<Index> done{0};
  ParallelFor(pool, parts, work, [&](Index own) {
    for (Index step = done / parts; step < steps; step = done / parts) {
      for (Index i = 0; i < parts; ++i) {
        const Index part = (own + i) % parts;
        if (Index due = step; next[part].compare_exchange_strong(due, step + 1)) {
          task(step, part);
          ++done;
        }
      }
      for (Index spins = 0; done < (step + 1) * parts; ++spins) {
        if (spins > kSpins) std::this_thread::yield();
      }
    }
  });
}

SAMEDIFF_EXPORT int samediff_ffi_major() { return XLA_FFI_API_MAJOR; }
SAMEDIFF_EXPORT int samediff_ffi_minor() { return XLA_FFI_API_MINOR; }

// Python asks the portable library this before it loads another. The features are the flags
// of CMakeLists.txt.
SAMEDIFF_EXPORT bool samediff_cpu_runs(const char* instruction_set) {
  const std::string_view name = instruction_set;
#if defined(__x86_64__)
  __builtin_cpu_init();
  const bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
  if (name == "avx2") return avx2;
  if (name == "avx512") {
    return avx2 && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512vl") &&
           __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512bw");
  }
#endif
  return name == "portable";
}

}  // namespace samediff
