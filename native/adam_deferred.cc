// Adam for a table of which each step reads a few rows. All rows move in every step, but until one
// is read, a note of the steps that it has missed will do. It then takes them all while it is in
// the registers, with the same arithmetic, so the moment at which it does changes no bit.

#include "adam.h"
#include "scratch.h"

namespace samediff::adam {
namespace {

constexpr Index kRowsAhead = 12;
constexpr std::uint32_t kRowsInTurn = 16;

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

  // Brings the rows with these ids up to date.
  void CatchUp(ffi::ThreadPool& pool, const Ids& ids) const {
    const Index count = ids.element_count();
    ShareRows(pool, count, [&](auto is_mine) {
      std::vector<Index> mine(count);
      Index size = 0;
      for (Index i = 0; i < count; ++i) size += is_mine(mine[size] = ids.typed_data()[i]);
      for (Index n = 0; n < size; ++n) {
        Fetch(mine[std::min(n + kRowsAhead, size - 1)]);
        CatchUp(mine[n]);
      }
    });
  }

  // Takes the step for the rows that have a gradient, and notes it for the others.
  void Step(ffi::ThreadPool& pool, const Update& update, const Ids& ids,
            const Array& errors) const {
    if (*noted_ == room_) Settle(pool);
    ShareRows(pool, ids.element_count(), [&](auto is_mine) {
      const ById grad(ids, errors, is_mine);
      const Scratch sum(width);
      for (Index n = 0; n < grad.size(); ++n) {
        Fetch(grad[std::min(n + kRowsAhead, grad.size() - 1)]);
        CatchUp(grad[n]);
        grad.Sum(n, sum.get());
        update(state_ + grad[n] * width, sum.get(), width);
        ++taken_[grad[n]];
      }
    });
    steps_[(*noted_)++] = update;
  }

  const Index rows, width;

 private:
  // Calls task(is_mine) for each thread, where is_mine(id) tells its rows of the table. Ids go by
  // frequency as a rule, so threads take turns at short runs of rows.
  template <typename Task>
  void ShareRows(ffi::ThreadPool& pool, Index ids, Task task) const {
    const std::uint32_t threads = Threads(pool);
    ParallelFor(pool, threads, double(ids) * width, [&](Index thread) {
      task([&](std::uint32_t id) { return (id < rows) & (id / kRowsInTurn % threads == thread); });
    });
  }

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
  ids.element_count() ? table.CatchUp(pool, ids) : table.Settle(pool);
}

void Deferred(ffi::ThreadPool pool, Array, Array, Array, Ids, Array grad, Array rate,
              Array settings, Ids ids, ffi::Result<Array> param, ffi::Result<Array> m,
              ffi::Result<Array> v, ffi::Result<Ids> ledger) {
  const Update update = Update::Of(rate, settings);
  if (update.wanted) Table(*param, *m, *v, *ledger).Step(pool, update, ids, grad);
}

}  // namespace

SAMEDIFF_HANDLER(adam_catch_up, CatchUp)
SAMEDIFF_HANDLER(adam_deferred, Deferred)

}  // namespace samediff::adam
