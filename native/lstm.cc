// An LSTM's recurrence over whole sequences, forward and backward, with tanh and sigmoid. Each
// thread takes some sequences through all steps, so none waits for another. With too few sequences
// for that, each takes some units. A masked step gives zeros, and costs next to nothing.
//
// Arrays are (batch, steps, units). The gates have four blocks of units: the candidate, then the
// forget, output and input gates. Peepholes are (3, units), for the same gates.

#include <deque>
#include <optional>

#include "exp.h"
#include "handler.h"
#include "multiply.h"
#include "scratch.h"
#include "zeros.h"

namespace samediff::lstm {
namespace {

constexpr Index kMinSequences = 4;  // For fewer, reading the weights takes longer than the sums.
constexpr Index kMinUnits = 64;     // For fewer, waiting for the other threads does.

// What both directions know.
struct Recurrence {
  Index batch, steps, units;
  const float *first_cell, *mask, *peepholes;
  const float* cells;  // Before the mask

  Recurrence(const Array& cells, const Array& first_cell, const Array& mask, const Array& peepholes)
      : batch(cells.dimensions()[0]),
        steps(cells.dimensions()[1]),
        units(cells.dimensions()[2]),
        first_cell(first_cell.typed_data()),
        mask(OrNull(mask)),
        peepholes(OrNull(peepholes)),
        cells(cells.typed_data()) {}

  float Live(Index n, Index t) const { return mask && t >= 0 ? mask[n * steps + t] : 1; }

  template <int Lanes>
  INLINED Floats<Lanes> CellBefore(Index n, Index t, Index u) const {
    const float* row = t > 0 ? cells + (n * steps + t - 1) * units : first_cell + n * units;
    return Load<Lanes>(row + u) * Live(n, t - 1);
  }

  // Adds to `sum` what passes the peephole of a gate, in either direction.
  template <int Lanes>
  INLINED Floats<Lanes> Peep(Floats<Lanes> sum, int gate, Index u, Floats<Lanes> x) const {
    return peepholes ? sum + x * Load<Lanes>(peepholes + (gate - 1) * units + u) : sum;
  }
};

// A thread's sequences and units, with its own copy of the weights that lead to them.
class Share {
 public:
  // The weights have `blocks` columns for each unit, a block of all units after another.
  Share(const Recurrence& r, Range sequences, Range units, Index depth, Index blocks)
      : sequences(sequences),
        units(units),
        r_(r),
        runs_(units.size() == r.units ? 1 : blocks),
        room_(Panels{nullptr, depth, units.size() * blocks}.size()),
        weights_{room_.get(), depth, units.size() * blocks},
        depth_(Strided(depth, 1)) {
    sources_.reserve(sequences.size());
    targets_.reserve(sequences.size());
  }

  void Pack(const Dense& weights) {
    given_ = weights;
    for (Index run = 0; run < runs_; ++run) {
      const float* first = weights.data + (run * r_.units + units.begin) * weights.step;
      const Index width = weights_.columns / runs_;
      weights_.Fill({first, weights.pitch, width, weights.step}, run * width);
    }
  }

  // c = a weights, for the sequences that are live at step t. Each has a row in a and in c, which
  // gets this share's part of each block, one after another.
  void Multiply(Index t, const float* a, Index a_pitch, float* c, Index c_pitch, Ahead& ahead,
                bool skips_zeros = false) {
    sources_.clear();
    targets_.clear();
    for (Index n = sequences.begin; n < sequences.end; ++n) {
      if (r_.Live(n, t) == 0) continue;
      if (skips_zeros && IsZero(a + n * a_pitch, weights_.depth) && HasFiniteWeights()) {
        std::fill_n(c + n * c_pitch, weights_.columns, 0.0f);
        continue;
      }
      sources_.push_back(n * a_pitch);
      targets_.push_back(n * c_pitch);
    }
    samediff::Multiply({a, sources_, depth_}, weights_, {0, weights_.columns}, {c, targets_},
                       Mode::kOverwrite, &ahead);
  }

  // Asks for this share's rows of step t in an array with `blocks` values for each unit.
  void Want(Ahead& ahead, const float* array, Index t, Index blocks) const {
    const Index width = blocks * r_.units, pitch = r_.steps * width;
    if (array && t >= 0)
      ahead.Add(array + sequences.begin * pitch + t * width, sequences.size(), pitch, width);
  }

  // Zeroes this share of a row with `blocks` values for each unit.
  void Clear(float* row, Index blocks = 1) const {
    for (Index i = 0; i < blocks; ++i)
      std::fill_n(row + i * r_.units + units.begin, units.size(), 0.0f);
  }

  const Range sequences, units;

 private:
  bool HasFiniteWeights() {
    if (!finite_) finite_ = IsFinite(given_, weights_.depth);
    return *finite_;
  }

  Dense given_{};
  std::optional<bool> finite_;
  const Recurrence r_;
  const Index runs_;
  const Scratch room_;
  const Panels weights_;
  const Offsets depth_;
  Offsets sources_, targets_;
};

// Calls step(share, i) for each share, with i from 0 to count - 1.
template <typename Step>
void Recur(ffi::ThreadPool& pool, const Recurrence& r, Index depth, const Dense& weights,
           Index count, Step step) {
  const Index threads = Threads(pool);
  const Split down{r.batch, std::clamp<Index>(r.batch / kMinSequences, 1, threads)};
  const Split across{CeilDiv(r.units, kLanes),
                     down.parts > 1 ? 1 : std::clamp<Index>(r.units / kMinUnits, 1, threads)};
  std::deque<Share> shares;
  for (Index i = 0; i < down.parts * across.parts; ++i) {
    const Range units = across[i % across.parts].Times(kLanes).Within(r.units);
    shares.emplace_back(r, down[i % down.parts], units, depth, weights.columns / r.units);
  }
  const auto advance = [&](Index i, Index share) {
    if (i == 0) shares[share].Pack(weights);
    step(shares[share], i);
  };
  const double work = 4.0 * std::max(r.batch, kMinSequences) * r.steps * r.units * r.units / kLanes;
  if (across.parts > 1) return ParallelSteps(pool, count, across.parts, work, advance);
  ParallelFor(pool, down.parts, work, [&](Index share) {
    for (Index i = 0; i < count; ++i) advance(i, share);
  });
}

template <int Lanes>
void StepForward(const Recurrence r, Range mine, Index n, Index t, const float* projected,
                 const float* fed_back, float* gates, float* cells, float* hidden) {
  const Index units = r.units, row = (n * r.steps + t) * units;
  ForEachVector(Lanes, mine.size(), [&](Index offset) {
    const Index u = mine.begin + offset;
    const auto sum = [&](int gate) {
      return Load<Lanes>(projected + 4 * row + gate * units + u) +
             Load<Lanes>(fed_back + gate * mine.size() + offset);
    };
    const auto before = r.CellBefore<Lanes>(n, t, u), candidate = Tanh<Lanes>(sum(0));
    const auto forget = Sigmoid<Lanes>(r.Peep<Lanes>(sum(1), 1, u, before));
    const auto input = Sigmoid<Lanes>(r.Peep<Lanes>(sum(3), 3, u, before));
    const auto cell = forget * before + input * candidate;
    const auto output = Sigmoid<Lanes>(r.Peep<Lanes>(sum(2), 2, u, cell));
    Store(cells + row + u, cell);
    Store(hidden + row + u, output * Tanh<Lanes>(cell) * r.Live(n, t));
    if (!gates) return;
    const Floats<Lanes> all[] = {candidate, forget, output, input};
    UNROLLED for (int gate = 0; gate < 4; ++gate)
        Store(gates + 4 * row + gate * units + u, all[gate]);
  });
}

// `projected` is x w + b. The gates are kept for the backward pass, unless their array is empty.
void Forward(ffi::ThreadPool pool, Array projected, Array first_hidden, Array first_cell, Array rw,
             Array mask, Array peepholes, ffi::Result<Array> all_hidden,
             ffi::Result<Array> all_cells, ffi::Result<Array> all_gates) {
  const Recurrence r(*all_cells, first_cell, mask, peepholes);
  const Index units = r.units, wide = 4 * units, pitch = OddLines(wide);
  float *hidden = all_hidden->typed_data(), *cells = all_cells->typed_data();
  float* gates = all_gates->element_count() ? all_gates->typed_data() : nullptr;
  const Scratch fed_back(r.batch * pitch);
  Recur(pool, r, units, {rw.typed_data(), wide, wide}, r.steps, [&](Share& share, Index t) {
    const float* last = t ? hidden + (t - 1) * units : first_hidden.typed_data();
    Ahead ahead;
    share.Want(ahead, hidden, t, 1);
    share.Want(ahead, cells, t, 1);
    share.Want(ahead, gates, t, 4);
    share.Want(ahead, projected.typed_data(), t, 4);
    float* own = fed_back.get() + 4 * share.units.begin;
    share.Multiply(t, last, t ? r.steps * units : units, own, pitch, ahead);
    WithLanes(share.units.size(), [&](auto lanes) {
      for (Index n = share.sequences.begin; n < share.sequences.end; ++n) {
        if (const Index row = (n * r.steps + t) * units; r.Live(n, t) == 0) {
          share.Clear(hidden + row);
          share.Clear(cells + row);
          if (gates) share.Clear(gates + 4 * row, 4);
          continue;
        }
        StepForward<decltype(lanes)::value>(r, share.units, n, t, projected.typed_data(),
                                            own + n * pitch, gates, cells, hidden);
      }
    });
  });
}

// The errors of one sequence's state, which a step takes from the next and hands to the last.
struct Errors {
  const float* hidden;
  float* cell;
};

// Replaces the gates by the errors of their sums.
void StepBackward(const Recurrence r, Range mine, Index n, Index t, float* gates,
                  const float* d_hidden, const Errors errors) {
  const Index units = r.units, row = (n * r.steps + t) * units;
  const auto update = [&](auto lanes, auto, Index u) FLAT {
    constexpr int Lanes = lanes;
    const auto gate = [&](int i) { return Load<Lanes>(gates + 4 * row + i * units + u); };
    const auto candidate = gate(0), forget = gate(1), output = gate(2), input = gate(3);
    const auto shown = Tanh<Lanes>(Load<Lanes>(r.cells + row + u));
    const auto dh =
        (Load<Lanes>(d_hidden + row + u) + Load<Lanes>(errors.hidden + u)) * r.Live(n, t);
    const auto d_output = dh * shown * output * (1 - output);
    auto dc = Load<Lanes>(errors.cell + u) * r.Live(n, t) + dh * output * (1 - shown * shown);
    dc = r.Peep<Lanes>(dc, 2, u, d_output);
    const auto d_forget = dc * r.CellBefore<Lanes>(n, t, u) * forget * (1 - forget);
    const auto d_input = dc * candidate * input * (1 - input);
    const Floats<Lanes> all[] = {dc * input * (1 - candidate * candidate), d_forget, d_output,
                                 d_input};
    UNROLLED for (int i = 0; i < 4; ++i) Store(gates + 4 * row + i * units + u, all[i]);
    Store(errors.cell + u,
          r.Peep<Lanes>(r.Peep<Lanes>(dc * forget, 1, u, d_forget), 3, u, d_input));
  };
  ForEachGroup<kLanes, 1>(mine.end, update, mine.begin);
}

// The first result starts as the first operand, the gates.
void Backward(ffi::ThreadPool pool, Array, Array d_hidden, Array d_last_cell, Array cells,
              Array first_cell, Array rw, Array mask, Array peepholes,
              ffi::Result<Array> d_projected, ffi::Result<Array> d_first_hidden,
              ffi::Result<Array> d_first_cell) {
  const Recurrence r(cells, first_cell, mask, peepholes);
  const Index units = r.units, wide = 4 * units;
  float *dh = d_first_hidden->typed_data(), *dc = d_first_cell->typed_data(),
        *sums = d_projected->typed_data();
  std::fill_n(dh, r.batch * units, 0.0f);
  std::copy_n(d_last_cell.typed_data(), r.batch * units, dc);
  Recur(pool, r, wide, {rw.typed_data(), 1, units, wide}, r.steps + 1, [&](Share& share, Index i) {
    const Index t = r.steps - 1 - i;
    Ahead ahead;
    share.Want(ahead, r.cells, t - 1, 1);
    share.Want(ahead, d_hidden.typed_data(), t, 1);
    share.Want(ahead, sums, t, 4);
    // After the last step that counts in the loss, the errors are zeros.
    if (i > 0)
      share.Multiply(t + 1, sums + (t + 1) * wide, r.steps * wide, dh + share.units.begin, units,
                     ahead, /*skips_zeros=*/true);
    if (t < 0) return;
    for (Index n = share.sequences.begin; n < share.sequences.end; ++n) {
      const Index row = n * units;
      if (r.Live(n, t) == 0) {
        share.Clear(sums + (n * r.steps + t) * wide, 4);
        share.Clear(dh + row);
        share.Clear(dc + row);
        continue;
      }
      StepBackward(r, share.units, n, t, sums, d_hidden.typed_data(), {dh + row, dc + row});
    }
  });
}

}  // namespace

SAMEDIFF_HANDLER(lstm, Forward)
SAMEDIFF_HANDLER(lstm_backward, Backward)

}  // namespace samediff::lstm
