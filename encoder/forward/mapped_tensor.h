// Tensors that lie in a file. They must not be written to.

#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>

namespace embank {

// The mapping ends with the tensor. If the file is cut short meanwhile, reading it raises SIGBUS.
at::Tensor MapTensor(int fd, uint64_t offset, at::IntArrayRef sizes, at::ScalarType type);

// These two do nothing to any other tensor.

// Returns once all of it is in memory.
void ReadIn(const at::Tensor& tensor);
// Takes its pages out of this process's resident memory, until they are read again.
void Forget(const at::Tensor& tensor);

}  // namespace embank
