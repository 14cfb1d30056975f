// Dot-product attention, forward and backward, for a block of queries at a time. The weights never
// leave the cache: the backward pass computes them again. Arrays are (batch, steps, heads, size).

#include "exp.h"
#include "multiply.h"
#include "partials.h"

namespace samediff::attention {
namespace {

using Vector = Floats<kLanes>;

constexpr Index kBlockFloats = 1 << 16;  // Two blocks of weights stay in the second-level cache.
constexpr Index kMostWanted = 1 << 14;
constexpr Index kMinQueries = 48, kMaxQueries = 144;
constexpr Index kTasks = 8, kRowsAtOnce = 4;

// Some steps of one head of one example, as a matrix.
struct Steps {
  Index offset, count, size, pitch;

  Steps(const Tensor& x, Index head, Range steps) : count(steps.size()), size(x.dimensions()[3]) {
    const Index heads = x.dimensions()[2];
    pitch = heads * size;
    offset = (head / heads * x.dimensions()[1] + steps.begin) * pitch + head % heads * size;
  }

  void Clear(float* array) const {
    for (Index i = 0; i < count; ++i) std::fill_n(array + offset + i * pitch, size, 0.0f);
  }
};

// Adds some steps of a head to what is fetched ahead, unless they are too many to stay in the
// cache.
void Want(Ahead& ahead, const Tensor& x, Index head, Range range) {
  const Steps steps(x, head, range);
  if (steps.count * steps.size <= kMostWanted)
    ahead.Add(x.typed_data() + steps.offset, steps.count, steps.pitch, steps.size);
}

// A number for each of some queries and each key that one of them may see. Rows are whole vectors.
class Scores {
 public:
  Scores(Index head, Range queries, Index keys, Ahead& ahead)
      : head(head),
        queries(queries),
        keys(keys),
        width(RoundUp(keys, kLanes)),
        data_(queries.size() * OddLines(width)),
        rows_(Strided(queries.size(), OddLines(width))),
        ahead_(ahead) {}

  float* Row(Index i) const { return data_.get() + rows_[i]; }

  // The product of each query's row in `a` with each key's row in `b`.
  void Fill(const Tensor& a, const Tensor& b) const {
    const Steps left(a, head, queries), right(b, head, {0, keys});
    Multiply({a.typed_data() + left.offset, Strided(left.count, left.pitch), Strided(left.size, 1)},
             Dense{b.typed_data() + right.offset, 1, keys, right.pitch}, {data_.get(), rows_},
             Mode::kOverwrite, &ahead_);
  }

  // Gives each query in `y` a weighted sum of the keys' rows in `x`.
  void SumOverKeys(const Tensor& x, const Tensor& y) const {
    const Steps from(x, head, {0, keys}), to(y, head, queries);
    Multiply({data_.get(), rows_, Strided(keys, 1)},
             Dense{x.typed_data() + from.offset, from.pitch, from.size},
             {y.typed_data() + to.offset, Strided(to.count, to.pitch)}, Mode::kOverwrite, &ahead_);
  }

  // Gives each key in `y`, an array like `like`, a weighted sum of the queries' rows in `x`.
  void SumOverQueries(const Tensor& x, const Tensor& like, float* y, Mode mode) const {
    const Steps from(x, head, queries), to(like, head, {0, keys});
    Multiply({data_.get(), Strided(keys, 1), rows_},
             Dense{x.typed_data() + from.offset, from.pitch, from.size},
             {y + to.offset, Strided(keys, to.pitch)}, mode, &ahead_);
  }

  const Index head;
  const Range queries;
  const Index keys, width;

 private:
  const Scratch data_;
  const Offsets rows_;
  Ahead& ahead_;  // The products fetch this.
};

float Largest(const float* row, Index width) {
  Vector most = Vector{} - kInfinity;
  for (Index j = 0; j < width; j += kLanes) most = Larger(Load<kLanes>(row + j), most);
  return Across<kLanes>(most, [](auto a, auto b) { return Larger(a, b); });
}

// Turns a row into exp(scale * (row - top)), and returns its sum.
float Exponentiate(float* row, Index width, float top, float scale) {
  Vector sums = {};
  for (Index j = 0; j < width; j += kLanes) {
    const Vector power = Exponential<kLanes>((Load<kLanes>(row + j) - top) * scale).value();
    Store(row + j, power);
    sums += power;
  }
  return Across<kLanes>(sums, std::plus{});
}

// The softmax of scale * row, in place. Each pass over a row waits for the one before, so a few
// rows take turns.
void Softmax(const Scores& scores, Range rows, float scale) {
  const Index width = scores.width;
  float found[kRowsAtOnce];
  const auto each = [&](auto pass) FLAT {
    for (Index i = 0; i < rows.size(); ++i) pass(scores.Row(rows.begin + i), found[i]);
  };
  each([=](float* row, float& top) { top = Largest(row, width); });
  each([=](float* row, float& x) { x = 1 / Exponentiate(row, width, x, scale); });
  each([=](float* row, float share) {
    for (Index j = 0; j < width; j += kLanes) Store(row + j, Load<kLanes>(row + j) * share);
  });
}

// Turns the errors of a row of weights into those of its scores.
void SoftmaxBackward(const float* weights, float* errors, Index width, float scale) {
  Vector sums = {};
  for (Index j = 0; j < width; j += kLanes) {
    sums += Load<kLanes>(weights + j) * Load<kLanes>(errors + j);
  }
  const float mean = Across<kLanes>(sums, std::plus{});
  for (Index j = 0; j < width; j += kLanes) {
    Store(errors + j, Load<kLanes>(weights + j) * (Load<kLanes>(errors + j) - mean) * scale);
  }
}

// Only `mask` may be empty. Else it is (batch, heads, queries, keys), where any but the last size
// may be 1. `settings` are the scale, which is positive, and whether to hide later keys.
struct Attention {
  Tensor q, k;
  Array mask;
  float scale;
  bool causal;
  Index heads, queries, keys;  // The heads of all examples count.
  Split blocks;

  Attention(const Tensor& q, const Tensor& k, const Array& mask, const Array& settings)
      : q(q),
        k(k),
        mask(mask),
        scale(settings.typed_data()[0]),
        causal(settings.typed_data()[1]),
        heads(q.dimensions()[0] * q.dimensions()[2]),
        queries(q.dimensions()[1]),
        keys(k.dimensions()[1]),
        blocks(Split::AtMost(std::clamp(kBlockFloats / keys, kMinQueries, kMaxQueries), queries)) {}

  double work() const { return 2.0 * q.element_count() * keys / kLanes + heads * queries * keys; }

  // The queries count as the last steps.
  Index Seen(Index query) const {
    return causal ? std::max<Index>(query + 1 + keys - queries, 0) : keys;
  }

  const float* Visible(Index head, Index query) const {
    const auto shape = mask.dimensions();
    const Index each = q.dimensions()[2], matrix = head / each % shape[0] * shape[1];
    return mask.typed_data() + ((matrix + head % shape[1]) * shape[2] + query % shape[2]) * keys;
  }

  Index Keys(Range block) const { return std::max<Index>(Seen(block.end - 1), 1); }

  Scores Block(Index head, Range block, Ahead& ahead) const {
    return {head, block, Keys(block), ahead};
  }

  // Hides the keys that the query of this row may not see, and returns whether any is left.
  bool Hide(const Scores& scores, Index i) const {
    const Index query = scores.queries.begin + i, seen = Seen(query);
    float* row = scores.Row(i);
    std::fill(row + seen, row + scores.width, -kInfinity);
    if (!mask.element_count()) return seen > 0;
    const float* visible = Visible(scores.head, query);
    for (Index j = 0; j < seen; ++j) row[j] = visible[j] != 0 ? row[j] : -kInfinity;
    return std::any_of(visible, visible + seen, [](float flag) { return flag != 0; });
  }

  // Returns the queries that see no key. Their weights are zeros.
  std::vector<Index> Weigh(const Scores& weights) const {
    std::vector<Index> blind;
    weights.Fill(q, k);
    const Index count = weights.queries.size();
    for (Index first = 0; first < count; first += kRowsAtOnce) {
      const Range rows = Range{first, first + kRowsAtOnce}.Within(count);
      for (Index i = rows.begin; i < rows.end; ++i) {
        if (!Hide(weights, i)) blind.push_back(weights.queries.begin + i);
      }
      Softmax(weights, rows, scale);
    }
    for (const Index query : blind)
      std::fill_n(weights.Row(query - weights.queries.begin), weights.width, 0.0f);
    return blind;
  }
};

void Forward(ffi::ThreadPool pool, Tensor q, Tensor k, Tensor v, Array mask, Array settings,
             ffi::Result<Tensor> y) {
  const Attention a(q, k, mask, settings);
  ParallelFor(pool, a.heads * a.blocks.parts, a.work(), [&](Index task) {
    Ahead ahead;
    const Index head = task / a.blocks.parts, next = (task + 1) / a.blocks.parts;
    const Scores weights = a.Block(head, a.blocks[task % a.blocks.parts], ahead);
    Want(ahead, k, next, {0, a.keys});
    Want(ahead, q, next, a.blocks[(task + 1) % a.blocks.parts]);
    Want(ahead, *y, head, weights.queries);
    Want(ahead, v, head, {0, a.keys});
    const std::vector<Index> blind = a.Weigh(weights);
    weights.SumOverKeys(v, *y);
    for (const Index query : blind) {  // The values may be NaN.
      Steps(*y, weights.head, {query, query + 1}).Clear(y->typed_data());
    }
  });
}

// Where heads are few, each is cut into runs of blocks, with partial sums for keys and values.
void Backward(ffi::ThreadPool pool, Tensor dy, Tensor q, Tensor k, Tensor v, Array mask,
              Array settings, ffi::Result<Tensor> dq, ffi::Result<Tensor> dk,
              ffi::Result<Tensor> dv) {
  const Attention a(q, k, mask, settings);
  const Index runs = std::min(a.blocks.parts, CeilDiv(kTasks, a.heads));
  const Partials for_keys(dk->typed_data(), k.element_count(), runs),
      for_values(dv->typed_data(), v.element_count(), runs);
  ParallelFor(pool, a.heads * runs, 2 * a.work(), [&](Index task) {
    const Index head = task / runs, run = task % runs;
    const Index seen = a.Keys(a.blocks[run]);  // The first block overwrites these.
    Steps(k, head, {seen, a.keys}).Clear(for_keys[run]);
    Steps(v, head, {seen, a.keys}).Clear(for_values[run]);
    for (Index block = run; block < a.blocks.parts; block += runs) {
      Ahead ahead;
      const Mode mode = block == run ? Mode::kOverwrite : Mode::kAdd;
      const Scores weights = a.Block(head, a.blocks[block], ahead),
                   errors = a.Block(head, a.blocks[block], ahead);
      if (a.blocks.parts == 1) {
        for (const Tensor* x : {&k, &q}) Want(ahead, *x, head + 1, {0, x->dimensions()[1]});
        for (const Tensor* x : {&*dk, &*dq, &v, &*dv, &dy})
          Want(ahead, *x, head, {0, x->dimensions()[1]});
      }
      a.Weigh(weights);
      weights.SumOverQueries(dy, v, for_values[run], mode);
      errors.Fill(dy, v);
      for (Index i = 0; i < errors.queries.size(); ++i) {
        std::fill(errors.Row(i) + errors.keys, errors.Row(i) + errors.width, 0.0f);
        SoftmaxBackward(weights.Row(i), errors.Row(i), errors.width, a.scale);
      }
      errors.SumOverKeys(k, *dq);
      errors.SumOverQueries(q, k, for_keys[run], mode);
    }
  });
  for_keys.Add(pool);
  for_values.Add(pool);
}

}  // namespace

SAMEDIFF_HANDLER(attention, Forward)
SAMEDIFF_HANDLER(attention_backward, Backward)

}  // namespace samediff::attention
