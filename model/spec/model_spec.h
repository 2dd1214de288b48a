// What a model's configuration files say, as plain data: model/ reads it, and encoder/ runs it.

#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/model.h"
#include "model/spec/transformer_spec.h"

namespace embank {

struct TokenizerSpec {
  std::filesystem::path file;    // tokenizer.json, or a bare vocabulary.
  std::filesystem::path merges;  // Of a bare vocabulary under BPE.
  // A tokenizer.json without its vocabulary, as its class and settings make it. Empty if that is
  // what `file` says.
  std::string changes;
  std::set<int> special_ids;
  std::vector<int32_t> padding;       // As in ModelDescription.
  bool split_special_tokens = false;  // Whether their names in a text are ordinary text.
  bool gives_type_ids = true;
  bool truncate_left = false;
  bool pads_left = false;
  bool spaces_words = false;  // It would run the words of a list together, so each gets a space.
  int32_t unknown_id = -1;    // As in ModelDescription.
};

// What LoRA adds to a module's weight: `scale` times `up` times `down`. These name its tensors.
struct LowRankUpdate {
  std::string down;
  std::string up;
  std::string up_bias;    // If any.
  std::string magnitude;  // If any: DoRA's length for each row of the sum.
  int rank = 0;
  double scale = 1;
  bool is_of_embeddings = false;  // Then the product is transposed.
};

struct AdapterSpec {
  std::filesystem::path weights;
  // Both by the base's own names.
  std::map<std::string, std::string> replacements;  // By tensor: the adapter's in its place.
  std::map<std::string, LowRankUpdate> updates;     // By module.
};

// A sentence-transformers module between pooling and the last Normalize.
struct HeadStep {
  enum class Kind { kDense, kNormalize };

  Kind kind = Kind::kDense;
  std::filesystem::path weights;
  int input_width = 0;
  int output_width = 0;
  bool bias = true;
  Activation activation = Activation::kTanh;
};

struct ModelSpec {
  ModelDescription description;
  TransformerSpec transformer;
  std::vector<std::filesystem::path> weights;
  std::optional<AdapterSpec> adapter;
  std::set<std::string> unused_heads;  // The first parts of their tensors' names.
  TokenizerSpec tokenizer;
  std::vector<HeadStep> head;
  bool pool_prompt = true;  // Whether a prompt's tokens count in pooling.
};

}  // namespace embank
