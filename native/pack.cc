// Weights laid out as panels once, for the many products and convolutions of prediction.

#include "handler.h"
#include "multiply.h"
#include "scratch.h"

namespace samediff::pack {
namespace {

// `layout` is the matrix's depth and columns, and then their strides.
void Pack(ffi::ThreadPool, Array w, ffi::Result<Array> packed, Sizes layout) {
  const Panels panels{packed->typed_data(), layout[0], layout[1]};
  panels.Fill({w.typed_data(), layout[2], layout[1], layout[3]});
}

}  // namespace

SAMEDIFF_HANDLER(pack, Pack)

SAMEDIFF_EXPORT Index samediff_packed_floats(Index depth, Index columns) {
  return OddLines(Panels{nullptr, depth, columns}.size());
}

}  // namespace samediff::pack
