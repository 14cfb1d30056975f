// Matrix products of arrays in any order of axes, so that no transpose needs to be made.

#include "finish.h"
#include "multiply.h"
#include "scratch.h"
#include "zeros.h"

namespace samediff::product {
namespace {

// A task's block of the result stays in the second-level cache.
constexpr Index kMaxRows = 384, kMaxColumns = 384;
constexpr Index kMinRows = 48;
constexpr Index kCopiedDepth = 112;
// Looking for rows of zeros pays only if each takes enough multiplications, and enough are found.
constexpr Index kFewestSkipped = 12, kLeastInRow = 2048;

// An axis of the product, with its stride in each array, or 0 in an array that lacks it.
struct Extent {
  Index size, a, b, c;
};

struct Layout {
  Extent rows, columns, depth;
  std::vector<Extent> batch;

  explicit Layout(Sizes numbers) {
    const auto at = [&](Index i) {
      return Extent{numbers[i], numbers[i + 1], numbers[i + 2], numbers[i + 3]};
    };
    rows = at(0), columns = at(4), depth = at(8);
    for (Index i = 12; i < Index(numbers.size()); i += 4) batch.push_back(at(i));
  }

  // Whether the steps of a sum lie far apart in a.
  bool transposed() const { return rows.a == 1 && depth.a > kPanelWidth; }

  Index matrices() const {
    Index count = 1;
    for (const Extent& axis : batch) count *= axis.size;
    return count;
  }

  // Where the matrices of this number start.
  Extent Start(Index matrix) const {
    Extent start{};
    for (const Extent& axis : batch) {
      const Index i = matrix % axis.size;
      start = {0, start.a + i * axis.a, start.b + i * axis.b, start.c + i * axis.c};
      matrix /= axis.size;
    }
    return start;
  }
};

// Where a's rows lie side by side, each step of a sum reads another cache line. In the copy those
// lines follow each other, for a group of rows as wide as one.
void MultiplyTransposed(const float* a, Index rows, Extent depth, Dense b, const Scattered& c) {
  const Split parts = Split::AtMost(kCopiedDepth, depth.size);
  const Index pitch = OddLines(parts.largest() * kLineFloats), groups = rows / kLineFloats;
  const Scratch copy((groups + 1) * pitch);
  Offsets starts(rows);
  for (Index i = 0; i < rows; ++i) starts[i] = i / kLineFloats * pitch + i % kLineFloats;
  for (Index part = 0; part < parts.parts; ++part) {
    const Index count = parts[part].size();
    Index picks[kCopiedDepth], picked = 0;
    for (Index k = 0; k < count; ++k) {
      // The first is kept, as a product needs one.
      const bool is_zero = k > 0 && b.step == 1 && IsZero(b.data + k * b.pitch, b.columns);
      if (!is_zero || !IsFinite(a + k * depth.a, rows)) picks[picked++] = k;
    }
    for (Index k = 0; k < picked; ++k) {
      const float* from = a + picks[k] * depth.a;
      float* to = copy.get() + k * kLineFloats;
      for (Index g = 0; g < groups; ++g, from += kLineFloats, to += pitch)
        std::memcpy(to, from, kLineFloats * sizeof(float));
      std::copy_n(from, rows % kLineFloats, to);
    }
    a += count * depth.a;
    b.picks = picked < count ? picks : nullptr;
    Ahead ahead;
    if (part + 1 < parts.parts) {
      ahead.Add(a, count, depth.a, rows);
      if (b.step == 1) ahead.Add(b.data + count * b.pitch, count, b.pitch, kPanelWidth);
    }
    Scattered target = c;
    if (part + 1 < parts.parts) target.finish = nullptr;
    Multiply({copy.get(), starts, Strided(picked, kLineFloats)}, b, target,
             part ? Mode::kAdd : Mode::kOverwrite, &ahead);
    b.data += count * b.pitch;
  }
}

// Takes the rows of zeros out of `a_rows` and `c_rows`, if there are enough and b is finite, and
// calls skip(offset in c) for each.
template <typename Skip>
void SkipZeros(const float* a, Index depth, const Dense& b, Offsets& a_rows, Offsets& c_rows,
               Skip skip) {
  Offsets zeros;
  for (Index i = 0; i < Index(a_rows.size()); ++i) {
    if (IsZero(a + a_rows[i], depth)) zeros.push_back(i);
  }
  if (Index(zeros.size()) < kFewestSkipped || !IsFinite(b, depth)) return;
  for (const Index i : zeros) skip(c_rows[i]), a_rows[i] = c_rows[i] = -1;
  for (Offsets* rows : {&a_rows, &c_rows})
    rows->erase(std::remove(rows->begin(), rows->end(), -1), rows->end());
}

// The rows and the panels of the result, cut so that each thread gets as many blocks: at least two,
// unless a block must copy its part of a. Each block reads its operands anew, which costs least if
// it is square. Each sum is one task's, so the cut may go by the threads without changing a bit.
std::pair<Split, Split> CutIntoBlocks(const Layout& layout, Index threads) {
  Split down = Split::AtMost(kMaxRows, layout.rows.size);
  Split across =
      Split::AtMost(kMaxColumns / kPanelWidth, CeilDiv(layout.columns.size, kPanelWidth));
  const Index least = layout.transposed() ? 1 : 2;
  for (;;) {
    const Index count = down.parts * across.parts * layout.matrices();
    const bool enough = count >= least * threads && (count % threads == 0 || count >= 8 * threads);
    const bool has_rows = down.total / (down.parts + 1) >= kMinRows;
    const bool has_panels = across.parts < across.total;
    if (enough || !(has_rows || has_panels)) return {down, across};
    const bool is_tall = down.largest() >= across.largest() * kPanelWidth;
    ++(has_rows && (is_tall || !has_panels) ? down : across).parts;
  }
}

template <bool Packed>
void Product(ffi::ThreadPool& pool, Array a, Array b, Array c, Sizes numbers, Finish finish) {
  const Layout layout(numbers);
  const Extent &rows = layout.rows, &columns = layout.columns, &depth = layout.depth;
  const auto cut = CutIntoBlocks(layout, Threads(pool));
  const Split down = cut.first, across = cut.second;
  const Offsets a_columns = Strided(depth.size, depth.a);
  const Index blocks = down.parts * across.parts;
  const double work = double(c.element_count()) * depth.size / kLanes + b.element_count() / 4;
  ParallelFor(pool, layout.matrices() * blocks, work, [&](Index task) {
    const Extent start = layout.Start(task / blocks);
    const Range i = down[task % blocks / across.parts], mine = across[task % across.parts];
    const Range j = mine.Times(kPanelWidth).Within(columns.size);
    const float* left = a.typed_data() + start.a + i.begin * rows.a;
    const Dense right{b.typed_data() + start.b + j.begin * columns.b, depth.b, j.size(), columns.b};
    const Index offset = start.c + i.begin * rows.c;
    Offsets a_rows = Strided(i.size(), rows.a), c_rows = Strided(i.size(), rows.c);
    const Scattered target{c.typed_data() + offset, c_rows, &finish, offset};
    if (!Packed && depth.a == 1 && i.size() >= kMinRows && depth.size * j.size() >= kLeastInRow) {
      SkipZeros(left, depth.size, right, a_rows, c_rows, [&](Index row) {
        std::fill_n(target.data + row + j.begin, j.size(), 0.0f);
        finish.InPlace(c.typed_data(), offset + row, 1, 0, j);
      });
    }
    if (Packed) {
      Multiply({left, a_rows, a_columns}, Panels{b.typed_data(), depth.size, columns.size}, j,
               target, Mode::kOverwrite);
    } else if (layout.transposed()) {
      MultiplyTransposed(left, i.size(), depth, right, target.From(j.begin));
    } else {
      Multiply({left, a_rows, a_columns}, right, target.From(j.begin), Mode::kOverwrite);
    }
  });
}

}  // namespace

SAMEDIFF_HANDLER(product, (Finishing<Product<false>, Array>))
SAMEDIFF_HANDLER(product_packed, (Finishing<Product<true>, Array>))

}  // namespace samediff::product
