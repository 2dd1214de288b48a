// Whatever a file of weights holds, reading its index ends in an error or in tensors within it.

#include <sys/mman.h>

#include <cstdint>
#include <cstdlib>
#include <string>

#include "model/weights/tensor_index.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const embank::Fd file(memfd_create("weights", 0));
  if (!embank::WriteAll(file.get(), {reinterpret_cast<const char*>(data), size}).ok()) std::abort();
  const auto index = embank::ReadTensorIndex("/proc/self/fd/" + std::to_string(file.get()));
  for (const auto& [name, tensor] : index.value_or(embank::TensorIndex())) {
    if (tensor.offset > size || tensor.bytes > size - tensor.offset) std::abort();
  }
  return 0;
}
