#include "encoder/forward/mapped_tensor.h"

#include <ATen/ops/from_blob.h>
#include <c10/util/accumulate.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <span>
#include <system_error>

namespace embank {
namespace {

using Mapping = std::span<char>;

void Unmap(void* context) {
  const std::unique_ptr<Mapping> mapping(static_cast<Mapping*>(context));
  munmap(mapping->data(), mapping->size());
}

const Mapping* MappingOf(const at::Tensor& tensor) {
  return tensor.storage().data_ptr().cast_context<Mapping>(Unmap);
}

}  // namespace

at::Tensor MapTensor(int fd, uint64_t offset, at::IntArrayRef sizes, at::ScalarType type) {
  const uint64_t skipped = offset % getpagesize();
  const size_t bytes = skipped + (c10::multiply_integers(sizes) * at::elementSize(type));
  auto* const start = static_cast<char*>(
      mmap(nullptr, bytes, PROT_READ, MAP_SHARED, fd, static_cast<off_t>(offset - skipped)));
  if (start == MAP_FAILED)
    throw std::system_error(errno, std::generic_category(), "cannot map the weights");
  return at::for_blob(start + skipped, sizes)
      .context(new Mapping(start, bytes), Unmap)
      .options(at::dtype(type))
      .target_device(at::kCPU)
      .make_tensor();
}

void ReadIn(const at::Tensor& tensor) {
  const Mapping* const mapping = MappingOf(tensor);
  if (mapping == nullptr) return;
  madvise(mapping->data(), mapping->size(), MADV_WILLNEED);
  const volatile char* const bytes = mapping->data();
  const size_t page = getpagesize();
  for (size_t at = 0; at < mapping->size(); at += page) [[maybe_unused]]
    const char read = bytes[at];
}

void Forget(const at::Tensor& tensor) {
  if (const Mapping* const mapping = MappingOf(tensor))
    madvise(mapping->data(), mapping->size(), MADV_DONTNEED);
}

}  // namespace embank
