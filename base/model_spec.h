// What a model's configuration files say, as plain data: model/ reads it, and encoder/ runs it.

#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "base/model_description.h"

namespace embank {

enum class Activation { kIdentity, kGelu, kGeluTanh, kRelu, kSilu, kTanh, kSigmoid };

// Where a checkpoint keeps each part. Each name lacks its ".weight" or ".bias".
struct TensorNames {
  std::string prefix;  // Before every name, in a checkpoint saved with a task head.
  std::string word_embeddings;
  std::string position_embeddings;
  std::string type_embeddings;  // Empty if there are none.
  std::string embedding_norm;
  std::string layer;  // Followed by a layer's index, a dot, and one of the next eight.
  std::string query;
  std::string key;
  std::string value;
  std::string attention_output;
  std::string attention_norm;
  std::string expansion;
  std::string contraction;
  std::string output_norm;
  std::string pooler;  // Empty if there is none.
};

struct TransformerSpec {
  TensorNames names;
  int layers = 0;
  int width = 0;
  int heads = 0;
  int inner_width = 0;
  Activation activation = Activation::kGelu;
  double norm_epsilon = 1e-12;
  int positions = 0;  // Rows of the position table.
  // RoBERTa counts positions on from this token id, and passes over tokens that have it.
  std::optional<int> positions_follow_id;
};

struct TokenizerSpec {
  // transformers trusts tokenizer_config.json over tokenizer.json for these.
  struct BertNormalizer {
    bool lowercase = true;
    bool split_chinese = true;
    std::optional<bool> strip_accents;
  };

  std::filesystem::path file;
  std::optional<BertNormalizer> bert_normalizer;
  std::optional<bool> add_prefix_space;
  bool lowercase_first = false;
  bool truncate_left = false;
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
  TokenizerSpec tokenizer;
  std::vector<HeadStep> head;
  bool pool_prompt = true;  // Whether a prompt's tokens count in pooling.
};

}  // namespace embank
