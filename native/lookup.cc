// The rows of a table that ids name, as an embedding takes them, or the sums of such rows;
// and the way back, for the gradient.

#include "by_id.h"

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

// Sums the rows that have the same id, and sorts them by it. The room that is left gets zeros, and
// an id past any table. A negative id is left out.
void Gather(ffi::ThreadPool pool, Ids ids, Array rows, ffi::Result<Ids> sorted,
            ffi::Result<Array> sums) {
  const Index count = ids.element_count(), width = sums->element_count() / count;
  const ById grad(ids, rows, [](std::int32_t id) { return id >= 0; });
  const Split tasks = Split::AtMost(CeilDiv(kTaskFloats, width), count);
  ParallelFor(pool, tasks.parts, count * width / 4, [&](Index task) {
    for (Index n = tasks[task].begin, end = tasks[task].end; n < end; ++n) {
      float* sum = sums->typed_data() + n * width;
      n < grad.size() ? grad.Sum(n, sum) : void(std::fill_n(sum, width, 0.0f));
      sorted->typed_data()[n] =
          n < grad.size() ? grad[n] : std::numeric_limits<std::int32_t>::max();
    }
  });
}

}  // namespace

SAMEDIFF_HANDLER(lookup, Lookup)
SAMEDIFF_HANDLER(gather_rows, Gather)

}  // namespace samediff::lookup
