// An LSTM's recurrence over whole sequences, forward and backward, with tanh and sigmoid. Each
// thread takes some sequences through all steps, so none waits for another.
//
// Arrays are (batch, steps, units). The gates have four blocks of units: the candidate, then the
// forget, output and input gates. Peepholes are (3, units), for the same gates.

#include "exp.h"
#include "handler.h"
#include "multiply.h"
#include "scratch.h"

namespace samediff::lstm {
namespace {

constexpr Index kMinSequences = 4;  // For fewer, reading the weights takes longer than the sums.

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

  // Calls run(sequences, panels) on each thread, with the matrix `weights` in panels.
  template <typename Run>
  void Share(ffi::ThreadPool& pool, Index depth, const Dense& weights, Run run) const {
    const Index threads = std::max<Index>(pool.num_threads(), 1);
    const Split shares{batch, std::clamp<Index>(batch / kMinSequences, 1, threads)};
    ParallelFor(pool, shares.parts, 4.0 * batch * steps * units * units / kLanes, [&](Index task) {
      Panels panels{nullptr, depth, weights.columns};
      const Scratch memory(panels.size());  // A copy for each thread lies in its own cache.
      panels.data = memory.get();
      panels.Fill(weights);
      run(shares[task], panels);
    });
  }
};

template <int Lanes>
void StepForward(const Recurrence r, Index n, Index t, const float* projected, const float* fed_back,
                 float* gates, float* cells, float* hidden) {
  const Index units = r.units, row = (n * r.steps + t) * units;
  ForEachVector(Lanes, units, [&](Index u) {
    const auto sum = [&](int gate) {
      return Load<Lanes>(projected + 4 * row + gate * units + u) + Load<Lanes>(fed_back + gate * units + u);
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
    UNROLLED for (int gate = 0; gate < 4; ++gate) Store(gates + 4 * row + gate * units + u, all[gate]);
  });
}

// `projected` is x w + b. The gates are kept for the backward pass, unless their array is empty.
void Forward(ffi::ThreadPool pool, Array projected, Array first_hidden, Array first_cell, Array rw,
             Array mask, Array peepholes, ffi::Result<Array> hidden, ffi::Result<Array> cells,
             ffi::Result<Array> gates) {
  const Recurrence r(*cells, first_cell, mask, peepholes);
  const Index units = r.units, wide = 4 * units;
  float* kept = gates->element_count() ? gates->typed_data() : nullptr;
  r.Share(pool, units, {rw.typed_data(), wide, wide}, [&](Range mine, const Panels& weights) {
    const Index count = mine.size(), pitch = OddLines(wide);
    const Scratch fed_back(count * pitch);
    const Offsets depth = Strided(units, 1), targets = Strided(count, pitch);
    const Offsets first_rows = Strided(count, units), rows = Strided(count, r.steps * units);
    for (Index t = 0; t < r.steps; ++t) {
      const float* last = t ? hidden->typed_data() + (mine.begin * r.steps + t - 1) * units
                            : first_hidden.typed_data() + mine.begin * units;
      Multiply({last, t ? rows : first_rows, depth}, weights, {fed_back.get(), targets}, Mode::kOverwrite);
      WithLanes(units, [&](auto lanes) {
        for (Index i = 0; i < count; ++i) {
          StepForward<decltype(lanes)::value>(r, mine.begin + i, t, projected.typed_data(), fed_back.get() + i * pitch,
                                              kept, cells->typed_data(), hidden->typed_data());
        }
      });
    }
  });
}

// The errors of one sequence's state, which a step takes from the next and hands to the last.
struct Errors {
  const float *hidden, *cell;
  float* cell_before;
};

template <int Lanes>
void StepBackward(const Recurrence r, Index n, Index t, const float* gates, const float* d_hidden,
                  const Errors errors, float* d_projected) {
  const Index units = r.units, row = (n * r.steps + t) * units;
  ForEachVector(Lanes, units, [&](Index u) {
    const auto gate = [&](int i) { return Load<Lanes>(gates + 4 * row + i * units + u); };
    const auto candidate = gate(0), forget = gate(1), output = gate(2), input = gate(3);
    const auto shown = Tanh<Lanes>(Load<Lanes>(r.cells + row + u));
    const auto dh = (Load<Lanes>(d_hidden + row + u) + Load<Lanes>(errors.hidden + u)) * r.Live(n, t);
    const auto d_output = dh * shown * output * (1 - output);
    auto dc = Load<Lanes>(errors.cell + u) * r.Live(n, t) + dh * output * (1 - shown * shown);
    dc = r.Peep<Lanes>(dc, 2, u, d_output);
    const auto d_forget = dc * r.CellBefore<Lanes>(n, t, u) * forget * (1 - forget);
    const auto d_input = dc * candidate * input * (1 - input);
    const Floats<Lanes> all[] = {dc * input * (1 - candidate * candidate), d_forget, d_output, d_input};
    UNROLLED for (int i = 0; i < 4; ++i) Store(d_projected + 4 * row + i * units + u, all[i]);
    Store(errors.cell_before + u, r.Peep<Lanes>(r.Peep<Lanes>(dc * forget, 1, u, d_forget), 3, u, d_input));
  });
}

void Backward(ffi::ThreadPool pool, Array d_hidden, Array d_last_cell, Array gates, Array cells,
              Array first_cell, Array rw, Array mask, Array peepholes, ffi::Result<Array> d_projected,
              ffi::Result<Array> d_first_hidden, ffi::Result<Array> d_first_cell) {
  const Recurrence r(cells, first_cell, mask, peepholes);
  const Index units = r.units, wide = 4 * units;
  r.Share(pool, wide, {rw.typed_data(), 1, units, wide}, [&](Range mine, const Panels& weights) {
    const Index count = mine.size(), size = count * units;
    float* dh = d_first_hidden->typed_data() + mine.begin * units;
    float* dc = d_first_cell->typed_data() + mine.begin * units;
    std::fill_n(dh, size, 0.0f);
    std::copy_n(d_last_cell.typed_data() + mine.begin * units, size, dc);
    const Scratch next_dc(size);
    const Offsets depth = Strided(wide, 1), targets = Strided(count, units);
    const Offsets rows = Strided(count, r.steps * wide);
    for (Index t = r.steps - 1; t >= 0; --t) {
      std::copy_n(dc, size, next_dc.get());
      WithLanes(units, [&](auto lanes) {
        for (Index i = 0; i < count; ++i) {
          const Errors errors{dh + i * units, next_dc.get() + i * units, dc + i * units};
          StepBackward<decltype(lanes)::value>(r, mine.begin + i, t, gates.typed_data(), d_hidden.typed_data(), errors,
                                               d_projected->typed_data());
        }
      });
      const float* step = d_projected->typed_data() + (mine.begin * r.steps + t) * wide;
      Multiply({step, rows, depth}, weights, {dh, targets}, Mode::kOverwrite);
    }
  });
}

}  // namespace

SAMEDIFF_HANDLER(lstm, Forward, (BindArrays<6, 3>()))
SAMEDIFF_HANDLER(lstm_backward, Backward, (BindArrays<8, 3>()))

}  // namespace samediff::lstm
