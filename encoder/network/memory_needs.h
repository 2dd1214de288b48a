// How much of a device's memory a model takes. The estimates err on the high side.

#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "base/options.h"
#include "encoder/network/adapted_weights.h"
#include "encoder/runner.h"
#include "model/spec/model_spec.h"

namespace embank {

struct MemoryNeeds {
  static MemoryNeeds Of(const ModelSpec& model, const AdaptedWeights& weights, bool is_cpu,
                        DType precision, bool streams);

  // A batch of that many tokens under a view of one layer.
  int64_t ForBatch(size_t tokens, size_t pass_tokens) const;
  int64_t ForBatch(std::span<const Task> tasks, size_t pass_tokens) const;

  bool streams = false;
  bool reads_files = false;  // While it computes, and not only while it loads.
  bool shares_prefixes = false;
  int64_t kept = 0;               // For as long as the model is loaded.
  int64_t loading = 0;            // On top of that, while a layer is loaded.
  int64_t streamed = 0;           // The layers that a batch holds.
  int64_t per_running_token = 0;  // In the pass that is being computed.
  int64_t per_state = 0;          // One token's state in one layer, in float32.
};

}  // namespace embank
