// Calls one handler after another in XLA's place, for programs so short that a call into JAX would
// weigh. kernels/direct.py writes them as numbers:
//
//   program: threads, pieces, slots, calls, each call
//   call:    handler, layout, numbers, operands, results, each operand, each result
//   layout and numbers: an address, or 0 if the handler has no such attribute, and a size
//   operand and result: slot, first element, how much further it lies for each piece, whether it
//                       is whole numbers, floats to allocate before the call, whether to free the
//                       slot after it, rank, each size

#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "handler.h"
#include "scratch.h"
#include "workers.h"

namespace samediff::direct {
namespace {

constexpr int kMostArrays = 16;

thread_local std::string last_error;

struct Context {
  Index threads;  // For one piece
  Index helpers;  // For all of them
};

// What the handlers ask of XLA.
XLA_FFI_Api Api() {
  XLA_FFI_Api api{XLA_FFI_Api_STRUCT_SIZE};
  api.XLA_FFI_Error_Create = [](XLA_FFI_Error_Create_Args* args) {
    return reinterpret_cast<XLA_FFI_Error*>(&(last_error = args->message));
  };
  api.XLA_FFI_ThreadPool_NumThreads = [](XLA_FFI_ThreadPool_NumThreads_Args* args) {
    *args->num_threads = reinterpret_cast<Context*>(args->ctx)->threads;
    return static_cast<XLA_FFI_Error*>(nullptr);
  };
  api.XLA_FFI_ThreadPool_Schedule = [](XLA_FFI_ThreadPool_Schedule_Args* args) {
    workers::Schedule(reinterpret_cast<Context*>(args->ctx)->helpers, args->task, args->data);
    return static_cast<XLA_FFI_Error*>(nullptr);
  };
  return api;
}

class Run {
 public:
  Run(Index* program, float* const* given, Index piece, Context context)
      : next_(program), slots_(Next()), given_(given), piece_(piece), context_(context) {}

  void All() {
    for (Index calls = Next(); calls > 0; --calls) Call();
  }

 private:
  Index Next() { return *next_++; }

  void Call() {
    static const XLA_FFI_Api api = Api();
    const auto handler = reinterpret_cast<XLA_FFI_Handler*>(Next());

    XLA_FFI_ByteSpan names[] = {{"layout", 6}, {"numbers", 7}}, *present[2];
    XLA_FFI_AttrType kinds[] = {XLA_FFI_AttrType_ARRAY, XLA_FFI_AttrType_ARRAY};
    XLA_FFI_Array values[] = {{XLA_FFI_DataType_S64}, {XLA_FFI_DataType_F32}};
    void* attributes[2];
    Index named = 0;
    for (int i = 0; i < 2; ++i) {
      values[i].data = reinterpret_cast<void*>(Next());
      values[i].size = Next();
      if (values[i].data) present[named] = names + i, attributes[named++] = values + i;
    }

    const Index operands = Next(), results = Next();
    XLA_FFI_Buffer buffers[kMostArrays];
    XLA_FFI_ArgType operand_kinds[kMostArrays];
    XLA_FFI_RetType result_kinds[kMostArrays];
    void* arrays[kMostArrays];
    Index ending[kMostArrays], ended = 0;
    for (Index i = 0; i < operands + results; ++i) {
      const Index slot = Next(), first = Next(), further = Next() * piece_, is_whole = Next(),
                  room = Next();
      if (room) slots_[slot].emplace(room);
      if (Next()) ending[ended++] = slot;
      const auto type = is_whole ? XLA_FFI_DataType_S32 : XLA_FFI_DataType_F32;
      float* data = (slots_[slot] ? slots_[slot]->get() : given_[slot]) + first + further;
      const Index rank = Next();
      buffers[i] = {XLA_FFI_Buffer_STRUCT_SIZE, nullptr, type, data, rank, next_};
      next_ += rank;
      arrays[i] = buffers + i;
      operand_kinds[i] = XLA_FFI_ArgType_BUFFER, result_kinds[i] = XLA_FFI_RetType_BUFFER;
    }

    XLA_FFI_CallFrame frame{XLA_FFI_CallFrame_STRUCT_SIZE, nullptr, &api};
    frame.ctx = reinterpret_cast<XLA_FFI_ExecutionContext*>(&context_);
    frame.stage = XLA_FFI_ExecutionStage_EXECUTE;
    frame.args = {XLA_FFI_Args_STRUCT_SIZE, nullptr, operands, operand_kinds, arrays};
    frame.rets = {XLA_FFI_Rets_STRUCT_SIZE, nullptr, results, result_kinds, arrays + operands};
    frame.attrs = {XLA_FFI_Attrs_STRUCT_SIZE, nullptr, named, kinds, present, attributes};
    if (handler(&frame)) throw std::runtime_error(last_error);
    for (Index i = 0; i < ended; ++i) slots_[ending[i]].reset();
  }

  Index* next_;
  std::vector<std::optional<Scratch>> slots_;
  float* const* const given_;
  const Index piece_;
  Context context_;
};

// Each thread takes whole pieces while there are enough for all. They share those that are left.
void RunPieces(Index* program, float* const* given) {
  const Index threads = program[0], pieces = program[1], left = pieces % threads;
  for (const Range some : {Range{0, pieces - left}, Range{pieces - left, pieces}}) {
    const Index teams = std::min(some.size(), threads);
    const auto run = [&](Index i) {
      Run(program + 2, given, some.begin + i, {threads / teams, threads - 1}).All();
    };
    if (some.size() == 1) run(0);
    if (some.size() > 1) ShareOut(threads - 1, {some.size(), teams}, std::cref(run));
  }
}

}  // namespace

// `given` has the address of each slot that the program does not allocate. Returns null, or what
// went wrong.
SAMEDIFF_EXPORT const char* samediff_run(Index* program, float* const* given) {
  const workers::FlushDenormals flush;
  try {
    RunPieces(program, given);
    return nullptr;
  } catch (const std::bad_alloc&) {
    return "samediff: out of scratch memory";
  } catch (const std::exception& error) {
    return (last_error = error.what()).c_str();
  }
}

}  // namespace samediff::direct
