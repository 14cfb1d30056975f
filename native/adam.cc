// Adam's update in one pass and in place, and the squared norm that says whether it is safe.
// The gradient of an embedding is a few rows of a large table, and is never spread out. That of a
// wide dense layer is a product of two thin matrices, and is never stored.

#include "adam.h"

#include <numeric>

#include "multiply.h"
#include "scratch.h"

namespace samediff::adam {
namespace {

constexpr Index kProductFloats = 24 << 10;  // Of a task

// The results are the first three operands. With `ids`, as `gather_rows` gives them, the gradient
// has a row for each.
void Adam(ffi::ThreadPool pool, Array, Array, Array, Array grad, Array rate, Array settings,
          Ids ids, ffi::Result<Array> param, ffi::Result<Array> m, ffi::Result<Array> v) {
  const Update update = Update::Of(rate, settings);
  const Index size = param->element_count(), count = ids.element_count();
  if (!update.wanted) return;
  const auto apply = [&](Index begin, Index end, const float* g) {
    update(State::Of(*param, *m, *v) + begin, g, end - begin);
  };
  const Index width = count ? grad.element_count() / count : kLanes;
  const Index step = RoundUp(kTaskFloats, width);
  ParallelFor(pool, CeilDiv(size, step), 4.0 * size, [&](Index task) {
    Index done = task * step;
    const Index end = std::min(done + step, size);
    if (!count) return apply(done, end, grad.typed_data() + done);
    const std::int32_t* first = ids.typed_data();
    for (auto id = std::lower_bound(first, first + count, done / width);
         id < first + count && *id * width < end; ++id) {
      apply(done, *id * width, nullptr);
      done = (*id + 1) * width;
      apply(done - width, done, grad.typed_data() + (id - first) * width);
    }
    apply(done, end, nullptr);
  });
}

// The gradient is transpose(x) dy, where `packed` has dy as panels.
void AdamOfProduct(ffi::ThreadPool pool, Array, Array, Array, Array x, Array packed, Array rate,
                   Array settings, ffi::Result<Array> param, ffi::Result<Array> m,
                   ffi::Result<Array> v) {
  const Update update = Update::Of(rate, settings);
  if (!update.wanted) return;
  const Index rows = param->dimensions()[0], width = param->dimensions()[1];
  const Panels dy{packed.typed_data(), Index(x.element_count()) / rows, width};
  const Index height = 24 * std::clamp<Index>(kProductFloats / 24 / width, 1, 4);
  const Offsets examples = Strided(dy.depth, height), targets = Strided(height, width);
  const double work = double(rows) * width * (4 + dy.depth / kLanes);
  ParallelFor(pool, CeilDiv(rows, height), work, [&](Index task) {
    const Range mine = Range{task, task + 1}.Times(height).Within(rows);
    const Scratch inputs(dy.depth * height), grad(height * width);
    for (Index k = 0; k < dy.depth; ++k) {
      std::copy_n(x.typed_data() + k * rows + mine.begin, mine.size(), inputs.get() + examples[k]);
    }
    const Index first = mine.begin * width;
    Ahead ahead;
    for (auto state : {param, m, v})
      ahead.Add(state->typed_data() + first, 1, 0, mine.size() * width);
    Multiply({inputs.get(), Strided(mine.size(), 1), examples}, dy, {0, width},
             {grad.get(), targets}, Mode::kOverwrite, &ahead);
    update(State::Of(*param, *m, *v) + first, grad.get(), mine.size() * width);
  });
}

void SumOfSquares(ffi::ThreadPool pool, Array x, ffi::Result<Array> total) {
  const Split pieces = Split::AtMost(kTaskFloats, x.element_count());
  std::vector<float> sums(pieces.parts);
  ParallelFor(pool, pieces.parts, x.element_count() / 2, [&](Index task) {
    const float* data = x.typed_data() + pieces[task].begin;
    sums[task] = Sum(pieces[task].size(), [data](auto lanes, Index i) {
      const auto value = Load<decltype(lanes)::value>(data + i);
      return value * value;
    });
  });
  *total->typed_data() = std::accumulate(sums.begin(), sums.end(), 0.0f);
}

}  // namespace

SAMEDIFF_HANDLER(adam, Adam)
SAMEDIFF_HANDLER(adam_of_product, AdamOfProduct)
SAMEDIFF_HANDLER(sum_of_squares, SumOfSquares)

}  // namespace samediff::adam
