// Weights laid out as panels once, for the many products and convolutions of prediction.

#include "handler.h"
#include "multiply.h"
#include "scratch.h"

namespace samediff::pack {
namespace {

// `layout` is the matrix's depth and columns, and then their strides.
void Pack(ffi::ThreadPool pool, Array w, ffi::Result<Array> packed, Sizes layout) {
  const Panels panels{packed->typed_data(), layout[0], layout[1]};
  ParallelFor(pool, CeilDiv(panels.columns, kPanelWidth), panels.size() / 2, [&](Index task) {
    const Range j = Range{task, task + 1}.Times(kPanelWidth).Within(panels.columns);
    panels.Fill({w.typed_data() + j.begin * layout[3], layout[2], j.size(), layout[3]}, j.begin);
  });
}

}  // namespace

SAMEDIFF_HANDLER(pack, Pack)

SAMEDIFF_EXPORT Index samediff_packed_floats(Index depth, Index columns) {
  return OddLines(Panels{nullptr, depth, columns}.size());
}

}  // namespace samediff::pack
