#pragma once

#include <memory>
#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "base/entry.h"
#include "base/input.h"
#include "base/model_spec.h"
#include "base/view.h"
#include "encoder/device.h"
#include "encoder/prepare.h"

namespace embank {

// One model on one device: text to entries. No exception leaves it.
class Encoder {
 public:
  static absl::StatusOr<std::unique_ptr<Encoder>> Load(ModelSpec model, const Device& device);
  ~Encoder();

  // Tokenizes. Thread-safe, also beside Encode.
  PreparedInput Prepare(const Input& input, std::vector<View> views) const;

  // Runs `inputs` as one batch, and returns each one's entry under each of its views. A result does
  // not depend on the rest of the batch, beyond rounding. One call at a time.
  std::vector<std::vector<absl::StatusOr<Entry>>> Encode(std::span<const PreparedInput> inputs);

 private:
  class Model;

  Encoder(Tokenizer tokenizer, std::unique_ptr<Model> model);

  Tokenizer tokenizer_;
  std::unique_ptr<Model> model_;
};

}  // namespace embank
