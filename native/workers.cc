#include "workers.h"

#include <pthread.h>
#include <sched.h>

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <system_error>
#include <thread>

namespace samediff::workers {
namespace {

// The next kernel, or the next call of a loop, comes sooner than a sleeping thread would wake.
constexpr std::chrono::microseconds kAlertTime{200};

#if defined(__x86_64__)
constexpr std::uint64_t kFlushBits = 0x8040;
std::uint64_t Control() { return __builtin_ia32_stmxcsr(); }
void SetControl(std::uint64_t bits) { __builtin_ia32_ldmxcsr(bits); }
#elif defined(__aarch64__)
constexpr std::uint64_t kFlushBits = 1 << 24;
std::uint64_t Control() {
  std::uint64_t bits;
  asm volatile("mrs %0, fpcr" : "=r"(bits));
  return bits;
}
void SetControl(std::uint64_t bits) { asm volatile("msr fpcr, %0" : : "r"(bits)); }
#else
constexpr std::uint64_t kFlushBits = 0;
std::uint64_t Control() { return 0; }
void SetControl(std::uint64_t) {}
#endif

class Pool {
 public:
  // False if no thread could be started.
  bool Add(Index count, void (*task)(void*), void* data) {
    std::unique_lock lock(mutex_);
    try {
      if (threads_ < count && idle_ <= waiting_) {
        std::thread([this] { Serve(); }).detach();
        ++threads_, ++idle_;
      }
    } catch (const std::system_error&) {
      if (threads_ == 0) return false;
    }
    tasks_.emplace_back(task, data);
    const bool wakes = ++waiting_ > idle_ - asleep_;
    lock.unlock();
    if (wakes) added_.notify_one();
    return true;
  }

 private:
  void Serve() {
    const FlushDenormals flush;
    for (;; ++idle_) {
      std::unique_lock lock = AwaitTask();
      const auto [task, data] = tasks_.front();
      tasks_.pop_front();
      --waiting_, --idle_;
      lock.unlock();
      task(data);
    }
  }

  std::unique_lock<std::mutex> AwaitTask() {
    const auto deadline = std::chrono::steady_clock::now() + kAlertTime;
    std::unique_lock lock(mutex_, std::defer_lock);
    while (std::chrono::steady_clock::now() < deadline) {
      if (waiting_ > 0 && lock.try_lock()) {
        if (waiting_ > 0) return lock;
        lock.unlock();
      }
      std::this_thread::yield();
    }
    lock.lock();
    ++asleep_;
    added_.wait(lock, [&] { return waiting_ > 0; });
    --asleep_;
    return lock;
  }

  std::mutex mutex_;
  std::condition_variable added_;
  std::deque<std::pair<void (*)(void*), void*>> tasks_;
  Index threads_ = 0, asleep_ = 0;
  std::atomic<Index> idle_{0}, waiting_{0};
};

// It is never destroyed, as its threads never end. A forked process has none of them.
Pool& ThePool() {
  static Pool* pool = (pthread_atfork(nullptr, nullptr, [] { pool = new Pool; }), new Pool);
  return *pool;
}

}  // namespace

void Schedule(Index count, void (*task)(void*), void* data) {
  if (!ThePool().Add(count, task, data)) task(data);
}

#ifdef __linux__
Caller::Caller() : thread_(std::this_thread::get_id()), core_(sched_getcpu()) {}

void Caller::MakeRoom() const {
  if (core_ < 0 || sched_getcpu() != core_ || std::this_thread::get_id() == thread_) return;
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) != 0) return;
  cpu_set_t others = allowed;
  CPU_CLR(core_, &others);
  if (sched_setaffinity(0, sizeof others, &others) == 0)
    sched_setaffinity(0, sizeof allowed, &allowed);
}
#else
Caller::Caller() : core_(-1) {}
void Caller::MakeRoom() const {}
#endif

FlushDenormals::FlushDenormals() : before_(Control()) { SetControl(before_ | kFlushBits); }
FlushDenormals::~FlushDenormals() { SetControl(before_); }

}  // namespace samediff::workers
