#include "multiply.h"

#include "finish.h"
#include "scratch.h"

namespace samediff {
namespace {

constexpr int TileRows(int vectors) { return std::min(kRegisters * 3 / 4 / vectors, 8); }

// A panel of b stays in the first-level cache while all rows of a pass over it.
constexpr Index kPanelFloats = 5 * 1024;
constexpr Index kMaxDepth = std::max<Index>(kPanelFloats / kPanelWidth, 128);

// At this pace, fetching ahead stays within what one core gets from the main memory.
constexpr int kStepsPerFetch = 12;
constexpr Index kDeep = 96;  // From here a tile has the time to ask for its rows of c one by one.

// Copies `depth` rows of b to `target`. The last vector of a row may overlap the one before it.
void Copy(const Dense& b, Index depth, float* target, Index pitch) {
  WithLanes(b.step == 1 ? b.columns : std::min(b.columns, depth), [=](auto lanes) {
    constexpr int Lanes = decltype(lanes)::value;
    if (b.step == 1) {
      for (Index k = 0; k < depth; ++k) {
        const float* row = b.data + (b.picks ? b.picks[k] : k) * b.pitch;
        ForEachVector(lanes, b.columns,
                      [&](Index j) { Store(target + k * pitch + j, Load<Lanes>(row + j)); });
      }
      return;
    }
    ForEachVector(lanes, b.columns, [&](Index j) {
      ForEachVector(lanes, depth, [&](Index k) {
        Floats<Lanes> square[Lanes];
        UNROLLED for (int i = 0; i < Lanes; ++i) {
          square[i] = Load<Lanes>(b.data + (j + i) * b.step + k);
        }
        Transpose<Lanes>(square);
        UNROLLED for (int i = 0; i < Lanes; ++i) Store(target + (k + i) * pitch + j, square[i]);
      });
    });
  });
}

// The product of some columns of a and one panel of b. Passed by value, since the compiler must
// assume that a store to c changes whatever lies behind a reference.
struct Strip {
  const float* a;
  const Index *a_rows, *a_columns;
  const float* b;
  Index depth, pitch, width;
  float* c;
  const Index* c_rows;
  Mode mode;
  const Finish* finish;
  Index offset, channel;
  Ahead& ahead;
};

// Kept out of line, so that the inner loop has the registers to itself.
template <int Lanes, int Vectors, int Rows = TileRows(Vectors)>
__attribute__((noinline)) void MultiplyTiles(const Strip s, Index first, Index end) {
  // The last vector ends where the panel ends, so it may repeat columns of the one before.
  const auto column = [&](int v) { return v < Vectors - 1 ? v * Lanes : s.width - Lanes; };

  for (; first + Rows <= end; first += Rows) {
    const float* rows[Rows];
    UNROLLED for (int r = 0; r < Rows; ++r) rows[r] = s.a + s.a_rows[first + r];
    // By the time the sums are done, their place in c is in the cache.
    const auto fetch_target = [&](int r) FLAT {
      const float* target = s.c + s.c_rows[first + r];
      UNROLLED for (int j = 0; j < Vectors * Lanes; j += kLineFloats)
          __builtin_prefetch(target + j);
      __builtin_prefetch(target + s.width - 1);
    };

    Floats<Lanes> sums[Rows][Vectors] = {};
    const float* b = s.b;
    const auto add = [&](Index k) FLAT {
      Floats<Lanes> factors[Vectors];
      UNROLLED for (int v = 0; v < Vectors; ++v) factors[v] = Load<Lanes>(b + column(v));
      UNROLLED for (int r = 0; r < Rows; ++r) {
        const float element = rows[r][s.a_columns[k]];
        UNROLLED for (int v = 0; v < Vectors; ++v) sums[r][v] += element * factors[v];
      }
      b += s.pitch;
    };
    Index k = 0;
    if (Lanes == kLanes && Rows >= 4 && s.depth >= kDeep) {
      _Pragma("GCC unroll 1") for (int r = 0; r < Rows; ++r, k += 4) {
        fetch_target(r);
        UNROLLED for (int i = 0; i < 4; ++i) add(k + i);
      }
    } else {
      UNROLLED for (int r = 0; r < Rows; ++r) fetch_target(r);
    }
    if constexpr (Lanes == kLanes && Rows >= 4) {
      for (; s.ahead.count() > 0 && k + kStepsPerFetch <= s.depth; k += kStepsPerFetch) {
        s.ahead.Fetch();
        _Pragma("GCC unroll 4") for (int i = 0; i < kStepsPerFetch; ++i) add(k + i);
      }
    }
    _Pragma("GCC unroll 2") for (; k < s.depth; ++k) add(k);

    const auto add_old = [&](int r) FLAT {
      if (s.mode != Mode::kAdd) return;
      const float* old = s.c + s.c_rows[first + r];
      UNROLLED for (int v = 0; v < Vectors; ++v) sums[r][v] += Load<Lanes>(old + column(v));
    };
    const auto store = [&](int r) FLAT {
      float* target = s.c + s.c_rows[first + r];
      UNROLLED for (int v = 0; v < Vectors; ++v) Store(target + column(v), sums[r][v]);
    };
    // A row's loads come before its stores, so a repeated column is added to once.
    if (s.finish) {
      UNROLLED for (int r = 0; r < Rows; ++r) add_old(r);
      const auto row = [&](int r) { return s.offset + s.c_rows[first + r]; };
      s.finish->Apply<Lanes>(sums, s.channel, row, column);
      UNROLLED for (int r = 0; r < Rows; ++r) store(r);
    } else {
      UNROLLED for (int r = 0; r < Rows; ++r) add_old(r), store(r);
    }
  }
  if constexpr (Rows > 1) {
    if (first < end) MultiplyTiles<Lanes, Vectors, (Rows > 4 ? 4 : Rows / 2)>(s, first, end);
  }
}

// Narrower vectors serve only where one of the next size is too wide.
template <int Lanes, int Vectors = Lanes == kLanes ? kPanelVectors
                                   : Lanes == 1    ? 3
                                                   : 2>
void MultiplyStrip(const Strip& strip, Index rows) {
  if constexpr (Vectors > 1) {
    if (strip.width <= (Vectors - 1) * Lanes) return MultiplyStrip<Lanes, Vectors - 1>(strip, rows);
  }
  MultiplyTiles<Lanes, Vectors>(strip, 0, rows);
}

}  // namespace

Offsets Strided(Index count, Index step) {
  Offsets offsets(count);
  for (Index i = 0; i < count; ++i) offsets[i] = i * step;
  return offsets;
}

void Panels::Fill(const Dense& b, Index first) const {
  for (Index j = 0, width; j < b.columns; j += width) {
    width = std::min(kPanelWidth - (first + j) % kPanelWidth, b.columns - j);
    Copy({b.data + j * b.step, b.pitch, width, b.step}, depth, At(0, first + j), pitch());
  }
}

void Multiply(const Gathered& a, const Dense& b, const Scattered& c, Mode mode, Ahead* later) {
  Ahead own, &ahead = later ? *later : own;
  const Index rows = a.rows.size();
  const bool is_plain = b.step == 1 && !b.picks;
  const bool is_panel = is_plain && b.pitch <= kPanelWidth && b.pitch % kLanes == 0;
  const bool in_place = is_panel || (is_plain && rows <= TileRows(kPanelVectors));
  // A packed panel comes well enough from the second-level cache.
  const Index most = is_panel ? std::max<Index>(kMaxDepth, 256) : kMaxDepth;
  const Split depths = Split::AtMost(most, a.columns.size());
  // The last panel is the widest, so a ragged last vector has one before it to step back over.
  const Split panels = Split::AtMost(kPanelVectors, CeilDiv(b.columns, kLanes));
  const auto part = [&](Index d, Index p) {
    const Range columns = panels[p].Times(kLanes).Within(b.columns);
    const Dense all{b.data + columns.begin * b.step, b.pitch, columns.size(), b.step, b.picks};
    return all.From(depths[d].begin);
  };
  alignas(64) float copy[kMaxDepth * kPanelWidth];

  for (Index d = 0; d < depths.parts; ++d) {
    const Range depth = depths[d];
    for (Index p = 0; p < panels.parts; ++p) {
      Dense panel = part(d, p);
      if (!in_place) {
        const Index pitch = RoundUp(panel.columns, kLanes);
        Copy(panel, depth.size(), copy, pitch);
        panel = {copy, pitch, panel.columns};
      }
      const int theirs = ahead.count();
      const Index next = d * panels.parts + p + 1;
      if (rows >= TileRows(kPanelVectors) && next < depths.parts * panels.parts) {
        const Dense coming = part(next / panels.parts, next % panels.parts);
        const Index height = b.picks ? b.picks[a.columns.size() - 1] + 1 : depths.largest();
        if (b.step == 1) ahead.Add(coming.data, height, b.pitch, coming.columns);
        if (b.step != 1) ahead.Add(coming.data, coming.columns, b.step, depths.largest());
      }
      const Scattered target = c.From(panels[p].begin * kLanes);
      const bool finishes = c.finish && d + 1 == depths.parts && c.finish->changes();
      if (const Index first = TileRows(kPanelVectors); finishes && rows > 2 * first) {
        c.finish->Want(ahead, target.offset + c.rows[first], rows - first, c.rows[1] - c.rows[0],
                       panel.columns);
      }
      const Strip strip{a.data,
                        a.rows.data(),
                        a.columns.data() + depth.begin,
                        panel.data,
                        depth.size(),
                        panel.pitch,
                        panel.columns,
                        target.data,
                        c.rows.data(),
                        d == 0 ? mode : Mode::kAdd,
                        finishes ? c.finish : nullptr,
                        target.offset,
                        target.channel,
                        ahead};
      WithLanes(strip.width,
                [&](auto lanes) { MultiplyStrip<decltype(lanes)::value>(strip, rows); });
      ahead.Keep(theirs);
    }
  }
}

void Multiply(const Gathered& a, const Panels& b, Range columns, const Scattered& c, Mode mode,
              Ahead* later) {
  for (Index j = columns.begin; j < columns.end; j = RoundUp(j + 1, kPanelWidth)) {
    const Index end = std::min(RoundUp(j + 1, kPanelWidth), columns.end);
    Multiply(a, Dense{b.At(0, j), b.pitch(), end - j}, c.From(j), mode, later);
  }
}

}  // namespace samediff
