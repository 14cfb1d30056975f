// Direct convolution of NHWC images and its two gradients, each a matrix product per block of
// pixels. How the work is cut depends on shapes alone, so any number of threads gives the same
// bits.

#include "finish.h"
#include "multiply.h"
#include "partials.h"

namespace samediff::conv {
namespace {

constexpr Index kTasks = 16;       // Cut a convolution at least this often, if it is large enough.
constexpr Index kMinPixels = 96;   // Fewer in a block do not pay for packing the other operand.
constexpr Index kMaxPixels = 384;  // More in a block leave the second-level cache.
constexpr Index kChannelGroup = 48;  // Channels are shared out among tasks in multiples of this.
constexpr Index kFewestPixels = 24;  // For a block, where else a thread would idle.
constexpr Index kCachedFilterFloats = 1 << 17;
constexpr Index kMaxPatchFloats = 1 << 20;
constexpr Index kMaxPartialFloats = 1 << 22;

struct Conv {
  Index batch, in_channels, out_channels;
  Axis height, width;

  Conv(const Tensor& x, const Tensor& y, Sizes window)
      : batch(x.dimensions()[0]),
        in_channels(x.dimensions()[3]),
        out_channels(y.dimensions()[3]),
        height(ReadAxis(x, y, window, 1)),
        width(ReadAxis(x, y, window, 2)) {}

  Index depth() const { return height.taps * width.taps * in_channels; }
  Index pixels() const { return batch * height.outputs * width.outputs; }
  double work() const { return double(pixels()) * depth() * CeilDiv(out_channels, kLanes); }

  // A 1x1 filter has so little to do for each pixel that it would wait for the memory. This asks
  // for the pixels of both sides that follow the given ones.
  Ahead After(Index first, Index count, const Tensor& x, const Tensor& y) const {
    Ahead ahead;
    const bool is_pointwise = depth() == in_channels && height.stride * width.stride == 1;
    if (is_pointwise && first + count < pixels() && pixels() * out_channels > kCachedFloats) {
      ahead.Add(y.typed_data() + (first + count) * out_channels, 1, 0, count * out_channels);
      ahead.Add(x.typed_data() + (first + count) * in_channels, 1, 0, count * in_channels);
    }
    return ahead;
  }
};

struct Block {
  Range images, rows, columns;

  Index pixels() const { return images.size() * rows.size() * columns.size(); }
};

// Cuts a batch into blocks of consecutive pixels: whole images, whole rows, or pieces of a row.
struct Blocks {
  Split images, rows, columns;

  Blocks(Index batch, Index height, Index width, Index pixels)
      : images(Split::AtMost(std::max<Index>(pixels / (height * width), 1), batch)),
        rows(Split::AtMost(std::max<Index>(pixels / width, 1), height)),
        columns(Split::AtMost(pixels, width)) {}

  Index count() const { return images.parts * rows.parts * columns.parts; }
  Block largest() const {
    return {{0, images.largest()}, {0, rows.largest()}, {0, columns.largest()}};
  }

  Block operator[](Index i) const {
    const Index row = i / columns.parts;
    return {images[row / rows.parts], rows[row % rows.parts], columns[i % columns.parts]};
  }

  Index Pixel(Index image, Index row, Index column) const {
    return (image * rows.total + row) * columns.total + column;
  }

  Index FirstPixel(const Block& block) const {
    return Pixel(block.images.begin, block.rows.begin, block.columns.begin);
  }
};

// Cuts channels into groups, where there are too few blocks to keep the threads busy.
struct ChannelGroups {
  Index channels, unit;
  Split groups;

  ChannelGroups(Index channels, Index blocks) : channels(channels), unit(kLanes) {
    const Index units = std::max<Index>(channels / kChannelGroup, 1);
    groups = {CeilDiv(channels, kLanes), std::min(units, CeilDiv(kTasks, blocks))};
  }

  // Whole panels of a packed filter, for this many tasks.
  ChannelGroups(Index channels, Index blocks, Index tasks) : channels(channels), unit(kPanelWidth) {
    const Index panels = CeilDiv(channels, unit);
    groups = {panels, std::min(panels, CeilDiv(tasks, blocks))};
  }

  Index count() const { return groups.parts; }

  Range operator[](Index i) const { return groups[i].Times(unit).Within(channels); }
};

// The layout of scratch memory that holds a block of input pixels, padding included.
struct Patch {
  Index pixel, row, image, size;

  Patch(const Block& block, Index pixel)
      : pixel(pixel),
        row(block.columns.size() * pixel),
        image(block.rows.size() * row),
        size(block.images.size() * image) {}
};

// Cuts the pixels into blocks, as large as the caches like and the scratch limit allows.
template <typename PatchOf>
Blocks CutIntoBlocks(const Tensor& images, Index pixels, PatchOf patch_of) {
  const auto shape = images.dimensions();
  for (;; pixels /= 2) {
    const Blocks blocks(shape[0], shape[1], shape[2], pixels);
    if (pixels == 1 || patch_of(blocks.largest()).size <= kMaxPatchFloats) return blocks;
  }
}

// Large blocks are faster, so tasks come from sharing out the result's channels first.
Index BlockPixels(const Conv& conv, Index channels) {
  const Index blocks = CeilDiv(kTasks, std::max<Index>(channels / kChannelGroup, 1));
  return std::clamp(CeilDiv(conv.pixels(), blocks), kMinPixels, kMaxPixels);
}

// The input as a matrix with a row per output pixel and a column per filter weight (im2col).
// Only a padded copy of the pixels under one block is ever made, and none if it would be the same.
class Windows {
 public:
  // In the copy, a pixel has `pitch` channels. If that is a cache line of them, each next line has
  // a plane of its own.
  Windows(const Conv& conv, const Tensor& x, const Tensor& y, Index pitch, Index pixels)
      : conv_(conv),
        x_(x.typed_data()),
        pitch_(pitch),
        in_place_(pitch == conv.in_channels && conv.height.Unpadded() && conv.width.Unpadded()),
        blocks(CutIntoBlocks(y, pixels,
                             [&](const Block& b) { return PatchUnder(b, conv.in_channels); })),
        patch(in_place_ ? Patch({{}, {0, conv.height.inputs}, {0, conv.width.inputs}}, pitch)
                        : PatchUnder(blocks.largest(), pitch)) {
    taps.reserve(conv.depth());
    for (Index i = 0; i < conv.height.span(); i += conv.height.dilation) {
      for (Index j = 0; j < conv.width.span(); j += conv.width.dilation) {
        Index start = i * patch.row + j * patch.pixel;
        for (Index first = 0; first < conv.in_channels; first += pitch, start += plane()) {
          for (Index c = 0; c < pitch; ++c) taps.push_back(start + c);
        }
      }
    }
  }

  // The scratch memory that `Read` needs.
  Index room() const { return in_place_ ? 0 : conv_.in_channels / pitch_ * plane(); }

  // The input under `block`: in `scratch`, or where it lies.
  const float* Read(const Block& block, float* scratch) const {
    const Axis &height = conv_.height, &width = conv_.width;
    const Range rows = height.Under(block.rows), columns = width.Under(block.columns);
    if (in_place_) {
      return x_ + block.images.begin * patch.image + rows.begin * patch.row +
             columns.begin * pitch_;
    }
    const Range real_rows = rows.Within(height.inputs), real = columns.Within(width.inputs);
    if (real_rows.size() < rows.size() || real.size() < columns.size()) {
      std::fill_n(scratch, room(), 0.0f);
    }
    for (Index n = 0; n < block.images.size(); ++n) {
      for (Index h = real_rows.begin; h < real_rows.end && real.size() > 0; ++h) {
        const Index pixel = ((block.images.begin + n) * height.inputs + h) * width.inputs;
        float* row = scratch + n * patch.image + (h - rows.begin) * patch.row;
        CopyPixels(x_ + (pixel + real.begin) * conv_.in_channels, real.size(),
                   row + (real.begin - columns.begin) * pitch_);
      }
    }
    return scratch;
  }

  // Where each window starts in what `Read` gives.
  Offsets Starts(const Block& block) const {
    Offsets starts(block.pixels());
    Index* start = starts.data();
    for (Index n = 0; n < block.images.size(); ++n) {
      for (Index h = 0; h < block.rows.size(); ++h) {
        const Index row = n * patch.image + h * conv_.height.stride * patch.row;
        const Index step = conv_.width.stride * patch.pixel, count = block.columns.size();
        for (Index w = 0; w < count; ++w) *start++ = row + w * step;
      }
    }
    return starts;
  }

 private:
  Index plane() const { return OddLines(patch.size); }

  void CopyPixels(const float* from, Index count, float* to) const {
    const Index channels = conv_.in_channels, next = plane();
    if (pitch_ == channels) return void(std::copy_n(from, count * channels, to));
    for (; count > 0; --count, to += kLineFloats) {
      for (Index i = 0; i < channels / kLineFloats; ++i, from += kLineFloats)
        std::memcpy(to + i * next, from, kLineFloats * sizeof(float));
    }
  }

  Patch PatchUnder(const Block& block, Index pitch) const {
    const Block under{block.images, conv_.height.Under(block.rows),
                      conv_.width.Under(block.columns)};
    return {under, pitch};
  }

  const Conv& conv_;
  const float* x_;
  const Index pitch_;
  const bool in_place_;

 public:
  const Blocks blocks;
  const Patch patch;
  Offsets taps;  // Where each weight's input lies, from the start of a window.
};

// Fills `result` with zeros if an operand is empty, which leaves nothing else to do.
bool FillIfEmpty(const Tensor& a, const Tensor& b, const Tensor& result) {
  if (a.element_count() > 0 && b.element_count() > 0) return result.element_count() == 0;
  std::fill_n(result.typed_data(), result.element_count(), 0.0f);
  return true;
}

// y = windows(x) w
template <bool Packed>
void Forward(ffi::ThreadPool& pool, Tensor x, Tensor w, Tensor y, Sizes window, Finish finish) {
  if (FillIfEmpty(x, w, y)) return;
  const Conv conv(x, y, window);
  // Each sum is one task's, so the cut may go by the threads. They share out the pixels, unless
  // each would then read a filter that leaves its cache.
  const Index tasks = Threads(pool);
  const bool is_small = conv.depth() * conv.out_channels <= kCachedFilterFloats;
  const Index blocks = RoundUp(CeilDiv(conv.pixels(), kMaxPixels), is_small ? tasks : 1);
  Index pixels = std::max(CeilDiv(conv.pixels(), blocks), kFewestPixels);
  if (pixels > conv.width.outputs) pixels = RoundUp(pixels, conv.width.outputs);
  const Windows windows(conv, x, y, conv.in_channels, pixels);
  const ChannelGroups groups(conv.out_channels, windows.blocks.count(), tasks);
  const Offsets y_rows = Strided(windows.blocks.largest().pixels(), conv.out_channels);

  ParallelFor(pool, windows.blocks.count() * groups.count(), conv.work(), [&](Index task) {
    const Block block = windows.blocks[task / groups.count()];
    const Range channels = groups[task % groups.count()];
    const Scratch scratch(windows.room());
    const Offsets starts = windows.Starts(block);
    const Index offset = windows.blocks.FirstPixel(block) * conv.out_channels;
    const Gathered inputs{windows.Read(block, scratch.get()), starts, windows.taps};
    Ahead ahead = conv.After(windows.blocks.FirstPixel(block), block.pixels(), x, y);
    const Scattered target{y.typed_data() + offset, y_rows, &finish, offset};
    if (Packed) {
      const Panels filter{w.typed_data(), conv.depth(), conv.out_channels};
      Multiply(inputs, filter, channels, target, Mode::kOverwrite, &ahead);
    } else {
      const Dense filter{w.typed_data() + channels.begin, conv.out_channels, channels.size()};
      Multiply(inputs, filter, target.From(channels.begin), Mode::kOverwrite, &ahead);
    }
  });
}

// dw = transpose(windows(x)) dy, as partial sums over runs of blocks that are then added in order.
void FilterGradient(ffi::ThreadPool pool, Tensor x, Tensor dy, ffi::Result<Tensor> dw,
                    Sizes window) {
  if (FillIfEmpty(x, dy, *dw)) return;
  const Conv conv(x, dy, window);
  // The sums run over pixels, whose cache lines would compete for the same few places. In planes
  // they follow each other.
  const Index inputs = conv.in_channels;
  const Windows windows(conv, x, dy, inputs % 32 == 0 ? kLineFloats : inputs,
                        BlockPixels(conv, conv.out_channels));
  const Index size = dw->element_count();
  const Index affordable =
      std::min(1 + kMaxPartialFloats / size, CeilDiv(conv.pixels(), kMaxPixels));
  const Split runs{windows.blocks.count(), std::min({kTasks, windows.blocks.count(), affordable})};
  // Each group of channels reads the inputs anew.
  const ChannelGroups groups(conv.out_channels,
                             runs.parts >= 2 * Threads(pool) ? kTasks : runs.parts);
  const Offsets dw_rows = Strided(conv.depth(), conv.out_channels);
  const Partials partials(dw->typed_data(), size, runs.parts);

  ParallelFor(pool, runs.parts * groups.count(), conv.work(), [&](Index task) {
    const Index run = task % runs.parts;
    const Range channels = groups[task / runs.parts];
    const Scratch scratch(windows.room());
    for (Index i = runs[run].begin; i < runs[run].end; ++i) {
      const Block block = windows.blocks[i];
      const float* source = dy.typed_data() + windows.blocks.FirstPixel(block) * conv.out_channels;
      Ahead ahead = conv.After(windows.blocks.FirstPixel(block), block.pixels(), x, dy);
      Multiply({windows.Read(block, scratch.get()), windows.taps, windows.Starts(block)},
               Dense{source + channels.begin, conv.out_channels, channels.size()},
               {partials[run] + channels.begin, dw_rows},
               i == runs[run].begin ? Mode::kOverwrite : Mode::kAdd, &ahead);
    }
  });
  partials.Add(pool);
}

// Adds to `scratch` what filter row `tap` sends to some channels of a block of input pixels.
// `wide` is the block with a margin on both sides, for windows that stick out of it.
void AddFilterRow(const Conv& conv, const float* dy, const float* w, Index tap, const Block& wide,
                  Range columns, Range channels, float* scratch) {
  const Axis &height = conv.height, &width = conv.width;
  const Patch patch(wide, channels.size());
  const Index shift = tap * height.dilation;
  const Range rows = height.StartingAt({wide.rows.begin - shift, wide.rows.end - shift});

  const Index count = wide.images.size() * rows.size() * columns.size();
  if (count == 0) return;
  Offsets sources(count), targets(count);
  Index i = 0;
  for (Index n = 0; n < wide.images.size(); ++n) {
    for (Index x = columns.begin; x < columns.end; ++x) {
      const Index left = x * width.stride - width.padding - wide.columns.begin;
      for (Index y = rows.begin; y < rows.end; ++y, ++i) {
        const Index top = y * height.stride - height.padding + shift - wide.rows.begin;
        const Index pixel = ((wide.images.begin + n) * height.outputs + y) * width.outputs + x;
        sources[i] = pixel * conv.out_channels;
        targets[i] = n * patch.image + top * patch.row + left * patch.pixel;
      }
    }
  }

  // Where the taps of a row lie side by side in both the filter and the patch, they are one run.
  const bool adjacent = width.dilation == 1 && channels.size() == conv.in_channels;
  const Index run = adjacent ? width.taps : 1;
  const Offsets depth = Strided(conv.out_channels, 1);
  for (Index j = 0; j < width.taps; j += run) {
    const float* weights = w + (tap * width.taps + j) * conv.in_channels + channels.begin;
    Multiply({dy, sources, depth}, Dense{weights, conv.depth(), run * channels.size()},
             {scratch + j * width.dilation * patch.pixel, targets}, Mode::kAdd);
  }
}

// windows(dx) += dy transpose(w), with the filter given as OHWI. Each task owns a block of dx.
void InputGradient(ffi::ThreadPool& pool, Tensor dy, Tensor w, Tensor dx, Sizes window,
                   Finish finish) {
  if (FillIfEmpty(dy, w, dx)) return;
  const Conv conv(dx, dy, window);
  const Index margin = conv.width.span() - 1;
  const auto widen = [&](Block block) {
    block.columns = {block.columns.begin - margin, block.columns.end + margin};
    return block;
  };
  const Index pixels =
      BlockPixels(conv, conv.in_channels) *
      CeilDiv(conv.height.inputs * conv.width.inputs, conv.height.outputs * conv.width.outputs);
  const Blocks blocks =
      CutIntoBlocks(dx, pixels, [&](const Block& b) { return Patch(widen(b), conv.in_channels); });
  const ChannelGroups groups(conv.in_channels, blocks.count());

  ParallelFor(pool, blocks.count() * groups.count(), conv.work(), [&](Index task) {
    const Block block = blocks[task / groups.count()];
    const Range channels = groups[task % groups.count()];
    const Patch patch(widen(block), channels.size());
    std::vector<float> scratch(patch.size);
    for (Index tap = 0; tap < conv.height.taps; ++tap) {
      AddFilterRow(conv, dy.typed_data(), w.typed_data(), tap, widen(block),
                   conv.width.Over(block.columns), channels, scratch.data());
    }

    const Index run = groups.count() == 1 ? block.columns.size() : 1;
    const Index offset = blocks.FirstPixel(block) * conv.in_channels;
    float* target = dx.typed_data() + offset + channels.begin;
    for (Index row = 0; row < patch.size; row += patch.row) {
      for (Index x = 0; x < block.columns.size(); x += run, target += run * conv.in_channels) {
        std::copy_n(&scratch[row + (margin + x) * patch.pixel], run * patch.pixel, target);
      }
    }
    finish.InPlace(dx.typed_data(), offset, block.pixels(), conv.in_channels, channels);
  });
}

}  // namespace

SAMEDIFF_HANDLER(conv, (Finishing<Forward<false>, Tensor>))
SAMEDIFF_HANDLER(conv_packed, (Finishing<Forward<true>, Tensor>))
SAMEDIFF_HANDLER(conv_dx, (Finishing<InputGradient, Tensor>))
SAMEDIFF_HANDLER(conv_dw, FilterGradient)

}  // namespace samediff::conv
