#pragma once

#include <map>
#include <string>
#include <vector>

#include "absl/time/time.h"
#include "base/system/file.h"
#include "encoder/forward/layers.h"
#include "model/weights/tensor_index.h"

namespace embank {

// The tensors of one or more files of weights. Throws std::runtime_error.
//
// Tensors are copied out rather than mapped, so that a file which is overwritten in place can't
// change a loaded model.
class Checkpoint final : public WeightSource {
 public:
  explicit Checkpoint(const std::vector<fs::path>& paths);

  at::Tensor Read(const std::string& name, const std::vector<int64_t>& shape,
                  at::TensorOptions options) const override;

 private:
  struct File {
    Fd fd;
    absl::Time modified;
  };

  struct Located {
    size_t file;
    StoredTensor tensor;
  };

  std::vector<File> files_;
  std::map<std::string, Located> tensors_;
};

}  // namespace embank
