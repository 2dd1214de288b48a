#include "encoder/network/memory_needs.h"

#include <algorithm>
#include <map>
#include <set>
#include <string>

#include "absl/strings/strip.h"
#include "encoder/network/network.h"
#include "model/weights/tensors.h"

namespace embank {
namespace {

// A batch holds each wanted state as it is computed, joined, normed, combined, pooled, stored and
// sent.
constexpr int64_t kCopiesOfResult = 7;

// Empty for a part that is outside the layers.
std::string LayerOf(std::string_view part, const TransformerSpec& spec) {
  if (!absl::ConsumePrefix(&part, spec.names.layer)) return "";
  return std::string(part.substr(0, part.find('.')));
}

int64_t BytesPerRunningToken(const TransformerSpec& spec, bool is_cpu, int64_t value_bytes) {
  const int64_t heads = int64_t{spec.head_width} * (spec.heads + (2 * spec.key_value_heads));
  const int64_t attention = 2 * heads;
  const int64_t feed_forward = int64_t{spec.inner_width} * (spec.gated ? 3 : 1);
  // The CPU rounds its buffers up, and LibTorch's kernels make copies on the way.
  return (std::max(attention, feed_forward) + (6 * spec.width)) * value_bytes * (is_cpu ? 2 : 3);
}

}  // namespace

MemoryNeeds MemoryNeeds::Of(const ModelSpec& model, const AdaptedWeights& weights, bool is_cpu,
                            DType precision, bool streams) {
  const TransformerSpec& spec = model.transformer;
  const auto value_bytes = static_cast<int64_t>(SizeOf(StateType(precision, is_cpu)));
  const auto product_bytes = static_cast<int64_t>(SizeOf(precision));
  MemoryNeeds needs{.streams = streams,
                    .reads_files = streams,
                    .shares_prefixes = spec.causal,
                    .per_running_token = BytesPerRunningToken(spec, is_cpu, value_bytes),
                    .per_state = spec.width * int64_t{sizeof(float)}};
  std::map<std::string, int64_t> by_layer;
  for (const EncoderPart& part : ListParts(spec)) {
    const std::string name = spec.names.prefix + part.name + ".weight";
    const int64_t elements = weights.Elements(name);
    const std::optional<at::ScalarType> type = weights.MappedType(name);
    const int64_t stored_bytes = type ? static_cast<int64_t>(at::elementSize(*type)) : 0;
    const bool is_linear = part.kind == EncoderPart::Kind::kLinear;
    const bool is_table = part.name == spec.names.word_embeddings;
    // As WeightLoader decides.
    const bool is_mapped = is_cpu && type && (streams || stored_bytes == 2) &&
                           (is_table || (is_linear && precision == DType::kFloat32));
    needs.reads_files |= is_mapped;
    // A streamed table stays in its file, or at least off a GPU.
    if (is_table && streams && (is_mapped || !is_cpu)) continue;
    const int64_t bytes_each = is_mapped ? stored_bytes : is_linear ? product_bytes : value_bytes;
    by_layer[LayerOf(part.name, spec)] += elements * bytes_each;
    // Up to three matrices are read, and then joined.
    if (is_linear && !is_mapped)
      needs.loading = std::max(needs.loading, 4 * elements * value_bytes);
  }
  for (const auto& [layer, bytes] : by_layer) {
    if (streams && !layer.empty()) {
      needs.streamed = std::max(needs.streamed, (2 * bytes) + needs.loading);
    } else {
      needs.kept += bytes;
    }
  }
  return needs;
}

int64_t MemoryNeeds::ForBatch(size_t tokens, size_t pass_tokens) const {
  return streamed + (static_cast<int64_t>(std::min(tokens, pass_tokens)) * per_running_token) +
         (static_cast<int64_t>(tokens) * per_state * (kCopiesOfResult + 2));
}

int64_t MemoryNeeds::ForBatch(std::span<const Task> tasks, size_t pass_tokens) const {
  size_t tokens = 0;
  size_t states = 0;
  size_t longest = 0;
  for (std::set<const Sequence*> seen; const auto& [sequence, view, result] : tasks) {
    states += sequence->tokens.size() * view->layers.size();
    if (!seen.insert(sequence).second) continue;
    for (const Window& window : sequence->windows) {
      tokens += window.ids.size();
      longest = std::max(longest, window.ids.size());
    }
  }
  pass_tokens = shares_prefixes ? pass_tokens + longest : std::max(pass_tokens, longest);
  return ForBatch(tokens, pass_tokens) +
         (static_cast<int64_t>(states - std::min(states, tokens)) * per_state * kCopiesOfResult);
}

}  // namespace embank
