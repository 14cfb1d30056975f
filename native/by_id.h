// The gradient of a table as a lookup hands it back: ids, and rows to add at them.
#pragma once

#include <array>
#include <numeric>

#include "handler.h"
#include "simd.h"

namespace samediff {

using Ids = ffi::Buffer<ffi::S32>;

// Some of the ids, each once and in order, with the sum of its rows.
class ById {
 public:
  // It takes the ids that are `wanted`, which no negative one may be. With fewer rows than ids,
  // each row serves a run of them.
  template <typename Wanted>
  ById(const Ids& ids, const Array& rows, Wanted wanted)
      : ids_(ids.typed_data()),
        rows_(rows.typed_data()),
        width_(rows.dimensions().back()),
        terms_(ids.element_count() * width_ / rows.element_count()),
        places_(ids.element_count()) {
    Index count = 0, bits = 0;
    for (Index i = 0; i < Index(places_.size()); ++i) {
      places_[count] = i;
      count += wanted(ids_[i]);
      bits |= std::max(ids_[i], 0);
    }
    places_.resize(count);
    Sort(bits);
    starts_.reserve(count + 1);
    for (Index n = 0; n < count; ++n) {
      if (n == 0 || ids_[places_[n]] != ids_[places_[n - 1]]) starts_.push_back(n);
    }
    starts_.push_back(count);
  }

  Index size() const { return starts_.size() - 1; }
  Index operator[](Index n) const { return ids_[places_[starts_[n]]]; }

  void Sum(Index n, float* target) const {
    ForEachGroup(width_, [&](auto lanes, auto vectors, Index c) FLAT {
      constexpr int Lanes = lanes, Vectors = vectors;
      Floats<Lanes> sum[Vectors] = {};
      for (Index i = starts_[n]; i < starts_[n + 1]; ++i) {
        const float* row = rows_ + places_[i] / terms_ * width_ + c;
        UNROLLED for (int v = 0; v < Vectors; ++v) sum[v] += Load<Lanes>(row + v * Lanes);
      }
      UNROLLED for (int v = 0; v < Vectors; ++v) Store(target + c + v * Lanes, sum[v]);
    });
  }

 private:
  // A radix sort, which keeps equal ids in their order.
  void Sort(Index bits) {
    constexpr int kBits = 9, kDigits = 1 << kBits;
    std::vector<Index> next(places_.size());
    for (int shift = 0; bits >> shift; shift += kBits, places_.swap(next)) {
      const auto digit = [&](Index i) { return (ids_[i] >> shift) & (kDigits - 1); };
      std::array<Index, kDigits + 1> starts{};
      for (const Index i : places_) ++starts[digit(i) + 1];
      std::partial_sum(starts.begin(), starts.end(), starts.begin());
      for (const Index i : places_) next[starts[digit(i)]++] = i;
    }
  }

  const std::int32_t* const ids_;
  const float* const rows_;
  const Index width_, terms_;
  std::vector<Index> places_, starts_;
};

}  // namespace samediff
