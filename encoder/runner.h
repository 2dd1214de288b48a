#pragma once

#include <span>

#include "absl/status/statusor.h"
#include "base/entry.h"
#include "encoder/tokens/prepare.h"

namespace embank {

// One entry to make.
struct Task {
  const Sequence* sequence;
  const View* view;
  absl::StatusOr<Entry>* result;
};

// How a model is best fed.
struct Batching {
  size_t tokens = 0;  // In one batch, as a TokenTally counts.
  int at_once = 1;
  bool streams = false;  // It loads its layers anew for each batch.
  bool shares_prefixes = false;
};

// Runs one model's tasks on a device, and deals with what goes wrong there. Thread-safe.
class Runner {
 public:
  virtual ~Runner() = default;

  // Gives each task a result. It fails only if the device no longer works at all, or with ABORTED
  // if the files of weights that it reads have changed. Then no result counts.
  virtual absl::Status Run(std::span<Task> tasks, DType precision) = 0;

  virtual const ModelSpec& model() const = 0;
  virtual TableSizes tables() const = 0;
  virtual Batching batching() const = 0;
};

}  // namespace embank
