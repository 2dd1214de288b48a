#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/time/time.h"
#include "base/system/file.h"
#include "encoder/forward/layers.h"
#include "model/weights/tensor_index.h"

namespace embank {

// The tensors of one or more files of weights. Throws std::runtime_error.
//
// A file that is overwritten in place changes the tensors that are mapped from it. So whoever uses
// those must ask HasChanged before trusting a result.
class Checkpoint final : public WeightSource {
 public:
  explicit Checkpoint(const std::vector<fs::path>& paths);

  at::Tensor Read(const std::string& name, const std::vector<int64_t>& shape,
                  at::TensorOptions options) const override;
  at::Tensor Map(const std::string& name, const std::vector<int64_t>& shape) const override;

  // The type in which Map gives that tensor, if it does.
  std::optional<at::ScalarType> MappedType(const std::string& name) const;
  int64_t Elements(const std::string& name) const;
  bool HasChanged() const;

 private:
  struct File {
    Fd fd;
    absl::Time modified;
  };

  struct Located {
    size_t file;
    StoredTensor tensor;
  };

  // It checks the shape and the size.
  const Located& Find(const std::string& name, const std::vector<int64_t>& shape) const;

  std::vector<File> files_;
  std::map<std::string, Located> tensors_;
};

}  // namespace embank
