#pragma once

#include <ATen/core/Tensor.h>

namespace embank {

// A dense tensor whose memory is kept for the next, so that a steady stream of batches asks the
// system for none. Thread-safe.
at::Tensor RecycledTensor(at::IntArrayRef sizes, at::ScalarType type = at::kFloat);

}  // namespace embank
