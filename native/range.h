// Index arithmetic. Every size and offset has 64 bits.
#pragma once

#include <algorithm>
#include <cstdint>

namespace samediff {

using Index = std::int64_t;

// Rounds a / b up, for a positive b.
constexpr Index CeilDiv(Index a, Index b) { return a / b + (a % b > 0); }

constexpr Index RoundUp(Index a, Index b) { return CeilDiv(a, b) * b; }

// The indices from `begin` up to, but without, `end`.
struct Range {
  Index begin, end;

  Index size() const { return std::max<Index>(end - begin, 0); }

  Range Times(Index unit) const { return {begin * unit, end * unit}; }

  Range Within(Index limit) const {
    return {std::clamp<Index>(begin, 0, limit), std::clamp<Index>(end, 0, limit)};
  }
};

// `total` indices cut into `parts` ranges. Sizes differ by at most one; the larger come last.
struct Split {
  Index total, parts;

  static Split AtMost(Index size, Index total) { return {total, CeilDiv(total, size)}; }

  Index largest() const { return CeilDiv(total, parts); }

  Range operator[](Index part) const {
    if (parts == 1) return {0, total};  // Small products would feel the division.
    const Index size = total / parts, larger = part - parts + total % parts;
    const Index begin = part * size + std::max<Index>(larger, 0);
    return {begin, begin + size + (larger >= 0)};
  }
};

// How a window slides along the height or the width of an image.
struct Axis {
  Index inputs, outputs, taps, stride, padding, dilation;

  Index span() const { return (taps - 1) * dilation + 1; }

  // The inputs, padding included, from the first to the last that these outputs read.
  Range Under(Range out) const {
    return {out.begin * stride - padding, (out.end - 1) * stride - padding + span()};
  }

  bool Unpadded() const { return padding == 0 && Under({0, outputs}).end <= inputs; }

  // The outputs whose window starts at one of these inputs.
  Range StartingAt(Range in) const {
    return Range{CeilDiv(in.begin + padding, stride), CeilDiv(in.end + padding, stride)}.Within(
        outputs);
  }

  // The outputs whose window reaches one of these inputs.
  Range Over(Range in) const { return StartingAt({in.begin - span() + 1, in.end}); }
};

}  // namespace samediff
