// Passes over a tall matrix that treat each column alike, such as a batch with its channels last.
#pragma once

#include "partials.h"
#include "simd.h"

namespace samediff {

// A matrix cut into chunks of rows that fit the first-level cache, and those into runs for tasks.
class Columns {
 public:
  Columns(const Array& x, Index width)
      : width(width),
        rows(x.element_count() / width),
        chunks_(Split::AtMost(std::max<Index>(kChunkFloats / width, 8), rows)),
        runs_{chunks_.parts, std::min(kRuns, CeilDiv(chunks_.parts, 4))} {}

  // Calls visit(run, rows, lanes, vectors, column) for every chunk and group of columns.
  template <typename Visit>
  void ForEach(ffi::ThreadPool& pool, Visit visit) const {
    ParallelFor(pool, runs_.parts, double(rows) * width, [&](Index run) {
      for (Index chunk = runs_[run].begin; chunk < runs_[run].end; ++chunk) {
        ForEachGroup(width, [&](auto lanes, auto vectors, Index c) {
          visit(run, chunks_[chunk], lanes, vectors, c);
        });
      }
    });
  }

  // Fills `totals`, which has `Count` rows, with the sums of each column's terms.
  // terms(lanes, offset, column) gives the `Count` terms of a vector.
  template <int Count, typename Terms>
  void Sum(ffi::ThreadPool& pool, float* totals, Terms terms) const {
    const Partials partials(totals, Count * width, runs_.parts);
    for (Index run = 0; run < runs_.parts; ++run) std::fill_n(partials[run], Count * width, 0.0f);
    ForEach(
        pool, [&, terms, width = width](Index run, Range rows, auto lanes, auto vectors, Index c) {
          constexpr int Lanes = decltype(lanes)::value, Vectors = decltype(vectors)::value;
          Floats<Lanes> sums[Count][Vectors] = {};
          for (Index offset = rows.begin * width + c; offset < rows.end * width; offset += width) {
            UNROLLED for (int v = 0; v < Vectors; ++v) {
              const auto found = terms(lanes, offset + v * Lanes, c + v * Lanes);
              UNROLLED for (int i = 0; i < Count; ++i) sums[i][v] += found[i];
            }
          }
          UNROLLED for (int i = 0; i < Count * Vectors; ++i) {
            float* total = partials[run] + i / Vectors * width + c + i % Vectors * Lanes;
            Store(total, Load<Lanes>(total) + sums[i / Vectors][i % Vectors]);
          }
        });
    partials.Add(pool);
  }

  const Index width, rows;

 private:
  static constexpr Index kChunkFloats = 4096, kRuns = 32;

  const Split chunks_, runs_;
};

}  // namespace samediff
