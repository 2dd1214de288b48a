// What each tensor of a checkpoint is for.

#pragma once

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "model/spec/model_spec.h"
#include "model/weights/tensor_index.h"

namespace embank {

// A module of the encoder that has a weight.
struct EncoderPart {
  enum class Kind { kEmbeddings, kLinear, kOther };

  std::string name;  // Without the checkpoint's prefix.
  Kind kind;
  bool has_bias;
};

std::vector<EncoderPart> ListParts(const TransformerSpec& spec);

// Whether the tensor `name`, without the checkpoint's prefix, lies within the encoder. If not, it
// is of a task head.
bool IsWithinEncoder(const std::string& name, const TransformerSpec& spec);

// Refuses a tensor that is not of floating-point numbers.
absl::Status CheckType(const std::string& name, const StoredTensor& tensor);

// Checks that every part of `spec` has its tensors, and that every other tensor is harmless. Fills
// in the prefix, the pooler and the unused heads. Shapes are checked when a worker reads them.
absl::Status AccountForTensors(const TensorIndex& tensors, ModelSpec& spec);

}  // namespace embank
