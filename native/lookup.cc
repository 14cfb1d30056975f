// The rows of a table that ids name, as an embedding takes them, or the sums of such rows;
// and the way back, for the gradient.

#include <array>
#include <numeric>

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

// The places of the ids that are not negative, by id and then by place: a radix sort.
std::vector<Index> Sorted(const std::int32_t* ids, Index count) {
  constexpr int kBits = 9, kDigits = 1 << kBits;
  std::vector<Index> order;
  order.reserve(count);
  Index bits = 0;
  for (Index i = 0; i < count; ++i) {
    if (ids[i] >= 0) order.push_back(i), bits |= ids[i];
  }
  std::vector<Index> next(order.size());
  for (int shift = 0; bits >> shift; shift += kBits, order.swap(next)) {
    std::array<Index, kDigits + 1> starts{};
    for (const Index i : order) ++starts[(ids[i] >> shift) % kDigits + 1];
    std::partial_sum(starts.begin(), starts.end(), starts.begin());
    for (const Index i : order) next[starts[(ids[i] >> shift) % kDigits]++] = i;
  }
  return order;
}

// Sums the rows that have the same id, and sorts them by it. The room that is left gets zeros, and
// an id past any table. A negative id is left out. With fewer rows, each serves a run of ids.
void Gather(ffi::ThreadPool pool, ffi::Buffer<ffi::S32> ids, Array rows,
            ffi::Result<ffi::Buffer<ffi::S32>> sorted, ffi::Result<Array> sums) {
  const Index count = ids.element_count(), width = sums->element_count() / count;
  const Index terms = sums->element_count() / rows.element_count();
  const std::int32_t* id = ids.typed_data();
  const std::vector<Index> order = Sorted(id, count);
  std::int32_t* found = sorted->typed_data();
  std::fill_n(found, count, std::numeric_limits<std::int32_t>::max());
  std::vector<Index> starts(count + 1, order.size());
  for (Index n = 0, place = 0; n < Index(order.size()); ++n) {
    if (n == 0 || id[order[n]] != id[order[n - 1]])
      found[place] = id[order[n]], starts[place++] = n;
  }
  const Split tasks = Split::AtMost(CeilDiv(kTaskFloats, width), count);
  ParallelFor(pool, tasks.parts, count * width / 4, [&](Index task) {
    for (Index place = tasks[task].begin, end = tasks[task].end; place < end; ++place) {
      ForEachGroup(width, [&](auto lanes, auto vectors, Index c) FLAT {
        constexpr int Lanes = lanes, Vectors = vectors;
        Floats<Lanes> sum[Vectors] = {};
        for (Index n = starts[place]; n < starts[place + 1]; ++n) {
          const float* row = rows.typed_data() + order[n] / terms * width + c;
          UNROLLED for (int v = 0; v < Vectors; ++v) sum[v] += Load<Lanes>(row + v * Lanes);
        }
        std::memcpy(sums->typed_data() + place * width + c, sum, sizeof sum);
      });
    }
  });
}

}  // namespace

SAMEDIFF_HANDLER(lookup, Lookup)
SAMEDIFF_HANDLER(gather_rows, Gather)

}  // namespace samediff::lookup
