// Adam for a table of which each step reads a few rows. All rows move in every step, but until one
// is read, a note of the steps that it has missed will do. It then takes them all while it is in
// the registers, with the same arithmetic, so the moment at which it does changes no bit.

#include "adam.h"
#include "scratch.h"

namespace samediff::adam {
namespace {

constexpr Index kRowsAhead = 12;

// A table with its ledger, which starts as zeros: the number of noted steps, how many of them each
// row has taken, and then the steps.
class Table {
 public:
  Table(const Array& param, const Array& m, const Array& v, const Ids& ledger)
      : rows(param.dimensions()[0]),
        width(param.dimensions()[1]),
        state_(State::Of(param, m, v)),
        noted_(ledger.typed_data()),
        taken_(noted_ + 1),
        steps_(reinterpret_cast<Update*>(taken_ + rows)),
        room_((ledger.element_count() - 1 - rows) * sizeof(float) / sizeof(Update)) {}

  void CatchUp(Index row) const {
    const Update *first = steps_ + taken_[row], *end = steps_ + *noted_;
    if (first == end) return;
    taken_[row] = *noted_;
    ForEachGroup(width, [=, at = state_ + row * width](auto lanes, auto vectors, Index c) FLAT {
      constexpr int Lanes = lanes, Vectors = vectors;
      Held<Lanes> x[Vectors];
      UNROLLED for (int i = 0; i < Vectors; ++i) x[i] = Held<Lanes>::From(at + (c + i * Lanes));
      for (const Update* step = first; step < end; ++step) {
        UNROLLED for (int i = 0; i < Vectors; ++i) step->Coast(x[i]);
      }
      UNROLLED for (int i = 0; i < Vectors; ++i) x[i].To(at + (c + i * Lanes));
    });
  }

  // Brings all rows up to date, and empties the ledger.
  void Settle(ffi::ThreadPool& pool) const {
    const Split tasks = Split::AtMost(CeilDiv(kTaskFloats, width), rows);
    ParallelFor(pool, tasks.parts, double(rows) * width, [&](Index task) {
      const Range mine = tasks[task];
      for (Index row = mine.begin; row < mine.end; ++row) {
        CatchUp(row);
        taken_[row] = 0;
      }
    });
    *noted_ = 0;
  }

  // Calls visit(place among the ids, row) for each id in the table. One thread gets all of a row.
  template <typename Visit>
  void ForEach(ffi::ThreadPool& pool, const Ids& ids, Visit visit) const {
    const Index count = ids.element_count();
    const std::int32_t* id = ids.typed_data();
    // Ids go by frequency as a rule, so threads take turns at short runs of rows.
    const std::uint32_t threads = Threads(pool);
    ParallelFor(pool, threads, double(count) * width, [&](Index thread) {
      std::vector<Index> mine(count + 1);
      Index size = 0;
      for (Index i = 0; i < count; ++i) {
        const std::uint32_t row = id[i];
        mine[size] = i;
        size += (row < rows) & (row / kLineFloats % threads == thread);
      }
      for (Index n = 0; n < size; ++n) {
        Fetch(id[mine[std::min(n + kRowsAhead, size - 1)]]);
        visit(mine[n], id[mine[n]]);
      }
    });
  }

  // Takes the step for some rows, each named once, and notes it for the others.
  void Step(ffi::ThreadPool& pool, const Update& update, const Ids& ids, const float* grad) const {
    if (*noted_ == room_) Settle(pool);
    ForEach(pool, ids, [&](Index i, Index row) {
      CatchUp(row);
      update(state_ + row * width, grad + i * width, width);
      ++taken_[row];
    });
    steps_[(*noted_)++] = update;
  }

  const Index rows, width;

 private:
  INLINED void Fetch(Index row) const {
    const State at = state_ + row * width;
    __builtin_prefetch(taken_ + row);
    for (Index c = 0; c < std::min(width, 8 * kLineFloats); c += kLineFloats) {
      for (const float* array : {at.param, at.m, at.v}) __builtin_prefetch(array + c);
    }
  }

  const State state_;
  std::int32_t *const noted_, *const taken_;
  Update* const steps_;
  const Index room_;
};

// In both, the results are the first four operands. Without `ids`, all rows catch up.
void CatchUp(ffi::ThreadPool pool, Array, Array, Array, Ids, Ids ids, ffi::Result<Array> param,
             ffi::Result<Array> m, ffi::Result<Array> v, ffi::Result<Ids> ledger) {
  const Table table(*param, *m, *v, *ledger);
  if (ids.element_count() == 0) return table.Settle(pool);
  table.ForEach(pool, ids, [&](Index, Index row) { table.CatchUp(row); });
}

void Deferred(ffi::ThreadPool pool, Array, Array, Array, Ids, Array grad, Array rate,
              Array settings, Ids ids, ffi::Result<Array> param, ffi::Result<Array> m,
              ffi::Result<Array> v, ffi::Result<Ids> ledger) {
  const Update update = Update::Of(rate, settings);
  if (update.wanted) Table(*param, *m, *v, *ledger).Step(pool, update, ids, grad.typed_data());
}

}  // namespace

SAMEDIFF_HANDLER(adam_catch_up, CatchUp)
SAMEDIFF_HANDLER(adam_deferred, Deferred)

}  // namespace samediff::adam
