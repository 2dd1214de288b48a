#include "encoder/forward/transfer.h"

#include <ATen/ops/empty.h>

#include <algorithm>

namespace embank {
namespace {

template <typename T>
at::Tensor UploadSpan(std::span<const T> values, at::Device device) {
  const at::Tensor staged = Staging(std::ssize(values), c10::CppTypeToScalarType<T>(), device);
  std::ranges::copy(values, staged.mutable_data_ptr<T>());
  return staged.to(at::device(device), /*non_blocking=*/true);
}

}  // namespace

at::Tensor Staging(at::IntArrayRef sizes, at::ScalarType type, at::Device device) {
  return at::empty(sizes, at::dtype(type).pinned_memory(device.is_cuda()));
}

at::Tensor Upload(const at::Tensor& values, at::Device device) {
  if (device.is_cpu()) return values;
  return Staging(values.sizes(), values.scalar_type(), device)
      .copy_(values)
      .to(at::device(device), /*non_blocking=*/true);
}

at::Tensor Upload(std::span<const int64_t> values, at::Device device) {
  return UploadSpan(values, device);
}

at::Tensor Upload(std::span<const float> values, at::Device device) {
  return UploadSpan(values, device);
}

at::Tensor Download(const at::Tensor& values) {
  if (values.is_cpu()) return values.contiguous();
  return Staging(values.sizes(), values.scalar_type(), values.device()).copy_(values.contiguous());
}

}  // namespace embank
