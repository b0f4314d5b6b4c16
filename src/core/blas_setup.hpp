#pragma once

namespace gpubatch {

/// If this program links OpenBLAS, holds it to the calling thread, since its results change with
/// its thread count. Call it before any thread starts.
void prepare_blas();

}  // namespace gpubatch
