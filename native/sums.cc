// Sums down the columns of a matrix, as the gradient of a bias or a gain is.

#include <array>

#include "columns.h"

namespace samediff::sums {
namespace {

// Sums x, or x * factor. Neither x nor the result is empty.
void ColumnSums(ffi::ThreadPool pool, Array x, Array factor, ffi::Result<Array> sums) {
  const Columns columns(x, sums->element_count());
  columns.Sum<1>(
      pool, sums->typed_data(),
      [x = x.typed_data(), y = OrNull(factor)](auto lanes, Index at, Index) {
        constexpr int Lanes = decltype(lanes)::value;
        return std::array{y ? Load<Lanes>(x + at) * Load<Lanes>(y + at) : Load<Lanes>(x + at)};
      });
}

}  // namespace

SAMEDIFF_HANDLER(column_sums, ColumnSums)

}  // namespace samediff::sums
