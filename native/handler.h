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
using Sizes = ffi::Span<const Index>;

// An array that is left out comes as an empty one.
inline const float* OrNull(const Array& x) { return x.element_count() ? x.typed_data() : nullptr; }

// Reads axis 1 (height) or 2 (width) of a window that turns NHWC images `x` into `y`. `window`
// holds taps, stride, leading padding and dilation: for the height, then for the width.
inline Axis ReadAxis(const Tensor& x, const Tensor& y, Sizes window, int axis) {
  const Index* numbers = window.begin() + 4 * (axis - 1);
  return {x.dimensions()[axis], y.dimensions()[axis], numbers[0],
          numbers[1],           numbers[2],           numbers[3]};
}

// Runs task(0) to task(count - 1) on this thread and XLA's pool, and rethrows what one threw.
// `work` estimates the vector instructions of all tasks, so that small jobs wake no thread.
void ParallelFor(ffi::ThreadPool& pool, Index count, double work,
                 const std::function<void(Index)>& task);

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

inline auto BindPool() { return ffi::Ffi::Bind().Ctx<ffi::ThreadPool>(); }

// For a kernel of nothing but arrays.
template <int Operands, int Results>
auto BindArrays() {
  if constexpr (Results > 0) {
    return BindArrays<Operands, Results - 1>().template Ret<Array>();
  } else if constexpr (Operands > 0) {
    return BindArrays<Operands - 1, 0>().template Arg<Array>();
  } else {
    return BindPool();
  }
}

// For the gradients of a convolution.
inline auto BindGradient() {
  return BindPool().Arg<Tensor>().Arg<Tensor>().Ret<Tensor>().Attr<Sizes>("layout");
}

}  // namespace samediff

#define SAMEDIFF_EXPORT extern "C" __attribute__((visibility("default")))

// Exports `kernel` as `samediff_<name>`, where Python looks it up.
#define SAMEDIFF_HANDLER(name, kernel, binding)                             \
  SAMEDIFF_EXPORT XLA_FFI_Error* samediff_##name(XLA_FFI_CallFrame* call) { \
    static auto* handler = (binding).To(Guarded(kernel)).release();         \
    return handler->Call(call);                                             \
  }
