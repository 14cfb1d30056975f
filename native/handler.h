// What every kernel needs from XLA: buffers, the thread pool and the handler's entry point.
#pragma once

#include <exception>
#include <functional>

#include "range.h"
#include "xla/ffi/api/ffi.h"

namespace samediff {

namespace ffi = xla::ffi;

using Array = ffi::Buffer<ffi::F32>;
using Tensor = ffi::BufferR4<ffi::F32>;
using Sizes = ffi::Span<const Index>;    // The attribute `layout`
using Numbers = ffi::Span<const float>;  // The attribute `numbers`

// An array that is left out comes as an empty one.
inline const float* OrNull(const Array& x) { return x.element_count() ? x.typed_data() : nullptr; }

// Reads axis 1 (height) or 2 (width) of a window that turns NHWC images `x` into `y`. `window`
// holds taps, stride, leading padding and dilation: for the height, then for the width.
inline Axis ReadAxis(const Tensor& x, const Tensor& y, Sizes window, int axis) {
  const Index* numbers = window.begin() + 4 * (axis - 1);
  return {x.dimensions()[axis], y.dimensions()[axis], numbers[0],
          numbers[1],           numbers[2],           numbers[3]};
}

inline Index Threads(ffi::ThreadPool& pool) { return std::max<Index>(pool.num_threads(), 1); }

// XLA's threads spin for a while between tasks. Handing one a task then costs about as much as this
// many vector instructions.
constexpr double kWorkPerThread = 1e4;

// Runs the tasks on a thread for each of their shares.
void ShareOut(ffi::ThreadPool& pool, Split shares, const std::function<void(Index)>& task);

// The same without XLA, on this thread and as many as `helpers` of our own.
void ShareOut(Index helpers, Split shares, const std::function<void(Index)>& task);

// Runs task(0) to task(count - 1) on this thread and XLA's pool, and rethrows what one threw.
// `work` estimates the vector instructions of all tasks, so that small jobs wake no thread.
template <typename Task>
void ParallelFor(ffi::ThreadPool& pool, Index count, double work, const Task& task) {
  const Index wanted = std::min(count, Index(work / kWorkPerThread));
  if (wanted > 1) return ShareOut(pool, {count, std::min(wanted, Threads(pool))}, std::cref(task));
  for (Index i = 0; i < count; ++i) task(i);
}

// Runs task(step, part) for all parts of one step after another. A thread keeps to one part, and
// takes others only if they are late. A task must not throw.
void ParallelSteps(ffi::ThreadPool& pool, Index steps, Index parts, double work,
                   const std::function<void(Index, Index)>& task);

// Turns a kernel's exceptions into errors: XLA calls it through a C interface.
template <typename... Arguments>
auto Guarded(void (*kernel)(Arguments...)) {
  return [kernel](Arguments... arguments) {
    try {
      kernel(arguments...);
      return ffi::Error::Success();
    } catch (const std::bad_alloc&) {
      return ffi::Error(ffi::ErrorCode::kResourceExhausted, "samediff: out of scratch memory");
    } catch (const std::exception& error) {
      return ffi::Error::Internal(error.what());
    }
  };
}

// What a kernel's parameter stands for. By default it is an operand.
template <typename T>
struct Parameter {
  template <typename Binding>
  friend auto operator|(Binding&& binding, Parameter) {
    return std::move(binding).template Arg<T>();
  }
};

template <typename T>
struct Parameter<ffi::Result<T>> {
  template <typename Binding>
  friend auto operator|(Binding&& binding, Parameter) {
    return std::move(binding).template Ret<T>();
  }
};

template <>
struct Parameter<Sizes> {
  template <typename Binding>
  friend auto operator|(Binding&& binding, Parameter) {
    return std::move(binding).template Attr<Sizes>("layout");
  }
};

template <>
struct Parameter<Numbers> {
  template <typename Binding>
  friend auto operator|(Binding&& binding, Parameter) {
    return std::move(binding).template Attr<Numbers>("numbers");
  }
};

template <typename... Parameters>
auto* Bind(void (*kernel)(ffi::ThreadPool, Parameters...)) {
  return (ffi::Ffi::Bind().Ctx<ffi::ThreadPool>() | ... | Parameter<Parameters>{})
      .To(Guarded(kernel))
      .release();
}

}  // namespace samediff

#define SAMEDIFF_EXPORT extern "C" __attribute__((visibility("default")))

// Exports `kernel` as `samediff_<name>`, where Python looks it up.
#define SAMEDIFF_HANDLER(name, kernel)                                      \
  SAMEDIFF_EXPORT XLA_FFI_Error* samediff_##name(XLA_FFI_CallFrame* call) { \
    static auto* handler = Bind(kernel);                                    \
    return handler->Call(call);                                             \
  }
