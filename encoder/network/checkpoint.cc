#include "encoder/network/checkpoint.h"

#include <ATen/ops/empty.h>
#include <c10/util/strides.h>
#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <functional>
#include <numeric>
#include <stdexcept>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "base/text.h"
#include "encoder/forward/mapped_tensor.h"
#include "encoder/forward/transfer.h"

namespace embank {
namespace {

template <typename... Parts>
[[noreturn]] void Fail(const Parts&... parts) {
  throw std::runtime_error(absl::StrCat(parts...));
}

template <typename T>
T OrThrow(absl::StatusOr<T> result) {
  if (!result.ok()) Fail(result.status().message());
  return *std::move(result);
}

absl::Time ModifiedAt(const Fd& fd) {
  struct stat file{};
  if (fstat(fd.get(), &file) != 0) Fail(ErrnoError("cannot read the weights").message());
  return absl::TimeFromTimespec(file.st_mtim);
}

at::ScalarType ScalarTypeOf(const std::string& name, const StoredTensor& tensor) {
  if (tensor.dtype == "F32") return at::kFloat;
  if (tensor.dtype == "F16") return at::kHalf;
  if (tensor.dtype == "BF16") return at::kBFloat16;
  if (tensor.dtype == "F64") return at::kDouble;
  Fail("tensor ", name, " has the type ", Quote(tensor.dtype),
       "; embank reads F32, F16, BF16 and F64.");
}

}  // namespace

Checkpoint::Checkpoint(const std::vector<fs::path>& paths) {
  for (const fs::path& path : paths) {
    for (auto& [name, tensor] : OrThrow(ReadTensorIndex(path))) {
      // Checkpoints converted from TensorFlow have other names for a norm's weights.
      tensors_[absl::StrReplaceAll(name, {{".gamma", ".weight"}, {".beta", ".bias"}})] = {
          files_.size(), std::move(tensor)};
    }
    Fd fd = OrThrow(OpenFile(path, O_RDONLY));
    const absl::Time modified = ModifiedAt(fd);
    files_.push_back({.fd = std::move(fd), .modified = modified});
  }
}

const Checkpoint::Located& Checkpoint::Find(const std::string& name,
                                            const std::vector<int64_t>& shape) const {
  const auto found = tensors_.find(name);
  if (found == tensors_.end()) Fail("its weights lack the tensor ", name, ".");
  const StoredTensor& stored = found->second.tensor;
  const auto matches = [](int64_t size, int64_t wanted) {
    return size > 0 && (size == wanted || wanted < 0);
  };
  if (!std::ranges::equal(stored.shape, shape, matches)) {
    Fail("tensor ", name, " has the shape [", absl::StrJoin(stored.shape, ", "),
         "], but its configuration calls for [", absl::StrJoin(shape, ", "), "].");
  }
  const at::ScalarType type = ScalarTypeOf(name, stored);
  const double bytes =
      std::accumulate(stored.shape.begin(), stored.shape.end(),
                      static_cast<double>(at::elementSize(type)), std::multiplies());
  // With strides, it may be part of a larger tensor, but must not repeat its elements.
  if (stored.strides.empty() ? bytes != static_cast<double>(stored.bytes)
                             : bytes > static_cast<double>(stored.bytes))
    Fail("tensor ", name, " has the wrong number of bytes.");
  return found->second;
}

std::optional<at::ScalarType> Checkpoint::MappedType(const std::string& name) const {
  const auto found = tensors_.find(name);
  if (found == tensors_.end()) return std::nullopt;
  const StoredTensor& stored = found->second.tensor;
  const at::ScalarType type = ScalarTypeOf(name, stored);
  const bool is_dense = stored.strides.empty() ||
                        std::ranges::equal(stored.strides, c10::contiguous_strides(stored.shape));
  if (!is_dense || type == at::kDouble || stored.offset % at::elementSize(type) != 0)
    return std::nullopt;
  return type;
}

int64_t Checkpoint::Elements(const std::string& name) const {
  const auto found = tensors_.find(name);
  if (found == tensors_.end()) return 0;
  const StoredTensor& stored = found->second.tensor;
  return static_cast<int64_t>(stored.bytes / at::elementSize(ScalarTypeOf(name, stored)));
}

bool Checkpoint::HasChanged() const {
  return std::ranges::any_of(files_,
                             [](const File& file) { return ModifiedAt(file.fd) != file.modified; });
}

at::Tensor Checkpoint::Map(const std::string& name, const std::vector<int64_t>& shape) const {
  const auto& [file, stored] = Find(name, shape);
  const std::optional<at::ScalarType> type = MappedType(name);
  return type ? MapTensor(files_[file].fd.get(), stored.offset, stored.shape, *type) : at::Tensor();
}

at::Tensor Checkpoint::Read(const std::string& name, const std::vector<int64_t>& shape,
                            at::TensorOptions options) const {
  const auto& [file, stored] = Find(name, shape);
  const at::ScalarType type = ScalarTypeOf(name, stored);
  const int64_t size = at::elementSize(type);
  const at::Tensor tensor = at::empty({static_cast<int64_t>(stored.bytes) / size}, options);
  const bool is_direct = tensor.is_cpu() && tensor.scalar_type() == type;
  // In parts, so that a large table is never held in two types.
  constexpr int64_t kPartElements = 1 << 20;
  for (int64_t first = 0; first < tensor.numel(); first += kPartElements) {
    const at::Tensor part = tensor.slice(0, first, first + kPartElements);
    const at::Tensor read = is_direct ? part : Staging(part.sizes(), type, part.device());
    const absl::Status status = ReadAt(files_[file].fd.get(), stored.offset + (first * size),
                                       {static_cast<char*>(read.data_ptr()), read.nbytes()});
    if (!status.ok()) Fail("tensor ", name, ": ", status.message());
    if (!is_direct) part.copy_(read.to(part.device(), type, /*non_blocking=*/true));
  }
  // Weights of a second precision are read long after the fingerprint was checked.
  if (ModifiedAt(files_[file].fd) != files_[file].modified)
    Fail("the model's weights have changed since it was loaded.");
  return stored.strides.empty() ? tensor.view(stored.shape)
                                : tensor.as_strided(stored.shape, stored.strides).contiguous();
}

}  // namespace embank
