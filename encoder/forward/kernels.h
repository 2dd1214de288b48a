// The arithmetic that layers are made of. It is all that differs between devices.
//
// Like LibTorch, everything in this folder reports errors by throwing.

#pragma once

#include <ATen/core/Tensor.h>
#include <ATen/ops/cat.h>

#include <algorithm>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "model/spec/transformer_spec.h"

namespace embank {

// What a linear layer rounds its weights and its input to, besides the type of its states.
enum class Rounding : uint8_t {
  kNone,
  kInt8,      // As quantize.h describes.
  kBfloat16,  // Only on a CPU, whose states stay in float32.
};

struct LinearWeights {
  std::vector<at::Tensor> parts;  // Each is [some of the outputs, inputs].
  at::Tensor bias;                // May be undefined.
  Activation activation = Activation::kIdentity;
  Rounding rounding = Rounding::kNone;
  bool are_mapped = false;  // The parts lie in their file, all in one type, and must stay there.

  at::Tensor Joined() const { return parts.size() == 1 ? parts.front() : at::cat(parts); }
};

// LinearWeights in the form that is quickest to multiply by. Thread-safe.
class PackedLinear {
 public:
  virtual ~PackedLinear() = default;

  // `residual` is undefined, or is added to the result of a layer that has no activation. That
  // may overwrite it.
  virtual at::Tensor Apply(const at::Tensor& rows, const at::Tensor& residual) const = 0;
};

struct NormWeights {
  at::Tensor weight;
  at::Tensor bias;  // May be undefined.
  NormSpec spec;
};

// Rotary embeddings for one batch.
struct Rotation {
  at::Tensor cosines;  // [tokens, 1, 1, half a head's width]
  at::Tensor sines;    // [tokens, 1, 2, half a head's width]: first negated, and then not.
};

// Each is [tokens, heads, width], and dense but for its first axis. Keys and values may have fewer
// heads, each shared by several of the queries'.
struct Heads {
  at::Tensor queries;
  at::Tensor keys;
  at::Tensor values;
};

struct AttentionRule {
  double scale = 1;
  double limit = 0;  // If not 0, tanh keeps the scaled scores within it.
  bool causal = false;
  std::optional<int> reach;

  // Terms that a score gets before it is scaled, by the row of its distance. Any may be undefined.
  at::Tensor distance_bias;     // [heads, rows]
  at::Tensor position_keys;     // [heads, width, rows]: meets the query.
  at::Tensor position_queries;  // [heads, width, rows]: meets the key.

  bool HasTerms() const {
    return distance_bias.defined() || position_keys.defined() || position_queries.defined();
  }

  // The keys that `query` sees are those from FirstKey up to EndKey.
  int64_t FirstKey(int64_t query) const { return reach ? std::max<int64_t>(query - *reach, 0) : 0; }
  int64_t EndKey(int64_t query, int64_t length) const {
    return causal ? query + 1 : std::min(query + reach.value_or(length) + 1, length);
  }
};

// The positions in a sequence that a mask leaves to be attended to. A query that sees none gets
// zeros, as in PyTorch.
struct Unmasked {
  int64_t first;
  int64_t end;
};

struct BatchShape {
  std::span<const int64_t> starts;     // Of each sequence, and then the total. None is empty.
  std::span<const int64_t> kept;       // The rows whose states are wanted, in rising order.
  std::span<const Unmasked> unmasked;  // For each sequence, or none if nothing is masked.
  // Of each token, or none if no row is shared. Rows are numbered as they first occur, and only the
  // first tokens of a sequence can have an earlier one's.
  std::span<const int64_t> rows;
  int64_t longest = 0;
  // If the rules have terms, int64 on the CPU: the row for a query `i - longest + 1` after its key.
  at::Tensor distance_rows;

  int64_t sequences() const { return std::ssize(starts) - 1; }
  int64_t Length(int64_t sequence) const { return starts[sequence + 1] - starts[sequence]; }
  int64_t RowOf(int64_t token) const { return rows.empty() ? token : rows[token]; }
  // The rows that a sequence is the first to have lie between this and the next one's.
  int64_t FirstOwnRow(int64_t sequence) const {
    return sequence == 0 ? 0 : RowOf(starts[sequence] - 1) + 1;
  }
  Unmasked Keys(int64_t sequence) const {
    return unmasked.empty() ? Unmasked{0, Length(sequence)} : unmasked[sequence];
  }
};

// Self-attention within each sequence of one batch, for all its layers.
class Attention {
 public:
  virtual ~Attention() = default;

  // Returns [tokens, heads, width]. With `only_kept`, the other rows may hold anything.
  virtual at::Tensor Apply(const Heads& heads, const AttentionRule& rule, bool only_kept) = 0;
};

// Thread-safe. Rows are [tokens, width] and dense, unless a function says otherwise.
class Kernels {
 public:
  virtual ~Kernels() = default;

  // Room for a result that lives no longer than its batch.
  virtual at::Tensor Empty(at::IntArrayRef sizes, at::TensorOptions options) const = 0;

  // Whether Pack takes weights that `are_mapped`.
  virtual bool TakesMappedWeights() const { return false; }
  virtual std::unique_ptr<PackedLinear> Pack(const LinearWeights& weights) const = 0;

  // Adds the rows of `table` at `indices`, in place.
  virtual void AddRows(const at::Tensor& rows, const at::Tensor& table,
                       const at::Tensor& indices) const = 0;

  // Over the last axis of rows, or of one of Heads.
  virtual at::Tensor Normalize(const at::Tensor& rows, const NormWeights& norm) const = 0;

  // The activated first half of each row, times its second half.
  virtual at::Tensor Gate(const at::Tensor& rows, Activation activation) const = 0;

  // Turns one of Heads, or two side by side, in place.
  virtual void Rotate(const at::Tensor& heads, const Rotation& rotation) const = 0;

  // What `shape` points to must outlive the result.
  virtual std::unique_ptr<Attention> PlanAttention(const BatchShape& shape) const = 0;
};

}  // namespace embank
