// The rows of a table that ids name, as an embedding takes them, or the sums of such rows.

#include "handler.h"
#include "simd.h"

namespace samediff::lookup {
namespace {

constexpr Index kTaskFloats = 1 << 14;
constexpr Index kAhead = 8;  // The ids follow no pattern, so rows are asked for this much earlier.

// `ids` has a row for each row of y, and none is empty. An id outside the table gives `fill`.
void Lookup(ffi::ThreadPool pool, Array table, ffi::BufferR2<ffi::S32> ids, ffi::Result<Array> y,
            Numbers fill) {
  const Index size = table.dimensions()[0], width = table.dimensions()[1];
  const Index sums = ids.dimensions()[0], terms = ids.dimensions()[1];
  const std::vector<float> outside(width, fill[0]);
  const auto row = [=, ids = ids.typed_data(), table = table.typed_data(),
                    outside = outside.data()](Index i) {
    const Index id = ids[std::min(i, sums * terms - 1)];
    return id >= 0 && id < size ? table + id * width : outside;
  };
  const Split tasks = Split::AtMost(CeilDiv(kTaskFloats, terms * width), sums);
  ParallelFor(pool, tasks.parts, sums * terms * width / 4, [&](Index task) {
    WithLanes(width, [=, mine = tasks[task], y = y->typed_data()](auto lanes) {
      constexpr int Lanes = decltype(lanes)::value;
      for (Index n = mine.begin; n < mine.end; ++n) {
        ForEachVector(lanes, width, [&](Index j) {
          auto sum = -Floats<Lanes>{};  // Adding to -0 changes nothing.
          for (Index i = n * terms; i < (n + 1) * terms; ++i) {
            __builtin_prefetch(row(i + kAhead) + j);
            sum += Load<Lanes>(row(i) + j);
          }
          Store(y + n * width + j, sum);
        });
      }
    });
  });
}

}  // namespace

SAMEDIFF_HANDLER(lookup, Lookup)

}  // namespace samediff::lookup
