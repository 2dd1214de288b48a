#pragma once

#include <memory>
#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "base/entry.h"
#include "base/input.h"
#include "base/view.h"
#include "encoder/device.h"
#include "encoder/tokens/prepare.h"
#include "model/spec/model_spec.h"

namespace embank {

// One model on one device: text to entries. No exception leaves it. Thread-safe.
class Encoder {
 public:
  struct Request {
    Input input;
    std::vector<View> views;
  };

  // Each input's entry under each of its views.
  using Results = std::vector<std::vector<absl::StatusOr<Entry>>>;

  // Loads the weights for views of the `first` precision. Others get theirs when they come.
  static absl::StatusOr<std::unique_ptr<Encoder>> Load(ModelSpec model, const Device& device,
                                                       Precision first = Precision::kAuto);
  ~Encoder();

  // Tokenizes.
  std::vector<PreparedInput> Prepare(std::vector<Request> requests) const;

  // Runs `inputs` as one batch. A result does not depend on the rest of the batch, beyond rounding.
  // The call itself fails as Runner::Run does.
  absl::StatusOr<Results> Encode(std::span<const PreparedInput> inputs) const;

  Batching batching() const { return runner_->batching(); }

 private:
  Encoder(Tokenizer tokenizer, std::unique_ptr<Runner> runner, DType auto_precision,
          MemoryBudget::Share tokenizer_memory);

  const Tokenizer tokenizer_;
  const std::unique_ptr<Runner> runner_;
  const DType auto_precision_;
  const MemoryBudget::Share tokenizer_memory_;
};

}  // namespace embank
