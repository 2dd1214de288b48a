// An architecture as a choice among the shared layers of encoder/. The defaults are BERT's.

#pragma once

#include <compare>
#include <optional>
#include <string>
#include <vector>

namespace embank {

enum class Activation { kIdentity, kGelu, kGeluTanh, kRelu, kSilu, kTanh, kSigmoid, kQuickGelu };
inline constexpr float kQuickGeluSlope = 1.702F;  // It is x * sigmoid(slope * x).

// Where a checkpoint keeps each part, without ".weight" or ".bias". A part that the architecture
// lacks has no name.
struct TensorNames {
  std::string prefix;  // Before every name, in a checkpoint saved with a task head.
  // Other prefixes that checkpoints have. Inspecting picks one.
  std::vector<std::string> other_prefixes;
  // transformers has other names for these parts, so those of an adapter can't be matched.
  bool are_renamed = false;

  std::string word_embeddings;
  std::string tied_embeddings;  // Stands in for those where a checkpoint lacks them.
  std::string position_embeddings;
  std::string type_embeddings;
  std::string task_embeddings;  // Only its first row is used.
  std::string embedding_norm;
  std::string embedding_projection;
  std::string relative_embeddings;
  std::string relative_norm;
  std::string rotary_rates;  // A whole tensor's name, if the checkpoint's own rates count.

  std::string layer;             // Followed by a layer's index, a dot, and a name of this group.
  std::vector<std::string> qkv;  // Three, or one that holds them all.
  std::string query_norm;
  std::string key_norm;
  std::string position_query;  // Without these two, `qkv` projects the relative embeddings too.
  std::string position_key;
  std::string own_relative_embeddings;
  std::string attention_output;
  std::string attention_norm;
  std::vector<std::string> expansion;  // If gated: the gate and its values, or one with both.
  std::string contraction;
  std::string feed_forward_norm;
  std::string attention_output_norm;  // These two come before the residual sums.
  std::string feed_forward_output_norm;

  std::string convolution;
  std::string convolution_norm;
  std::string final_norm;
  std::string pooler;
  std::string projection;  // Of the pooled state. It has no prefix.
};

struct NormSpec {
  double epsilon = 1e-12;
  bool centered = true;  // LayerNorm, as opposed to RMSNorm.
  bool bias = true;
  bool adds_one = false;  // To its weights.
};

struct RotarySpec {
  double base = 0;    // 0: no rotary embeddings.
  double factor = 1;  // Slows the rotation down.
  // Llama 3 applies the factor to long waves, spares short ones, and blends those between.
  double short_wave = 0;
  double long_wave = 0;

  auto operator<=>(const RotarySpec&) const = default;
};

// How one layer's attention sees positions.
struct LayerSpec {
  RotarySpec rotary;
  std::optional<int> reach;  // The farthest that a token looks to either side.
};

// Attention scores that depend on the distance between two tokens.
struct RelativeSpec {
  enum class Kind {
    kNone,
    kBias,          // MPNet and T5: a learned number for each head and bucket of distances.
    kDisentangled,  // DeBERTa: queries and keys meet embeddings of the distance.
  };

  Kind kind = Kind::kNone;
  int buckets = 0;  // On each side. 0: one for each distance.
  int max_distance = 0;
  bool content_to_position = false;
  bool position_to_content = false;
};

// DeBERTa-v2 adds a convolution over the embeddings to its first layer's output.
struct ConvolutionSpec {
  int kernel = 0;
  int groups = 1;
  Activation activation = Activation::kTanh;
};

struct TransformerSpec {
  TensorNames names;
  std::vector<LayerSpec> layers;
  int width = 0;
  int embedding_width = width;
  int heads = 1;
  int key_value_heads = heads;
  int head_width = width / heads;
  int inner_width = 0;
  Activation activation = Activation::kGelu;
  bool gated = false;
  bool gate_is_second = false;  // In one tensor that has both.
  bool causal = false;
  bool attention_bias = true;
  bool attention_output_bias = attention_bias;
  bool feed_forward_bias = true;
  bool contraction_bias = feed_forward_bias;
  NormSpec norm;
  // Norms come before attention and feed-forward, not after their residual sums. An embedding norm
  // then serves as the first layer's attention norm.
  bool norm_first = false;
  int positions = 0;  // Rows of the position table, or the limit of a model without one.
  // RoBERTa counts positions on from this token id, and passes over tokens that have it.
  std::optional<int> positions_follow_id;
  RelativeSpec relative;
  ConvolutionSpec convolution;
  double embedding_scale = 1;
  double score_scale = 0;  // 0: by the width of a head.
  double score_limit = 0;  // If not 0, tanh keeps the scaled scores within it.
  // ESM gives a token with this id no embedding, and scales the others as its training did.
  std::optional<int> dropped_id;
  bool zeroes_masked_padding = false;
  bool saves_rotary_rates = false;
  bool runs_past_positions = false;  // `positions` is only its default limit.
  bool overflows_float16 = false;
  // CLIP's pooler is the state of the first token with this id, or of the highest id if negative.
  std::optional<int> pooled_id;
  int projection_width = 0;

  bool HasAttentionNorm(size_t layer) const {
    return layer > 0 || !norm_first || names.embedding_norm.empty();
  }
};

}  // namespace embank
