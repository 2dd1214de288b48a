// What a model's configuration files say, as plain data: model/ reads it, and encoder/ runs it.

#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "base/model_description.h"
#include "base/transformer_spec.h"

namespace embank {

// A token that is found in the text before the tokenizer's own rules apply.
struct AddedToken {
  std::string content;
  bool single_word = false;
  bool lstrip = false;
  bool rstrip = false;
  bool normalized = false;
  bool special = true;
};

// The tokenizer classes of transformers that embank can build from a bare vocabulary.
enum class TokenizerFamily { kBert, kMpnet, kRoberta, kQwen, kDeberta };

// What stands in for a missing tokenizer.json.
struct BareVocabulary {
  TokenizerFamily family = TokenizerFamily::kBert;
  std::filesystem::path merges;  // Under BPE.
  std::string opening_token;
  std::string closing_token;
  std::string unknown_token;
  std::vector<AddedToken> added_tokens;  // Those not in the vocabulary get their ids in this order.
  bool lowercase = false;                // This and the next: DeBERTa.
  bool split_punctuation = false;
};

struct TokenizerSpec {
  // transformers trusts tokenizer_config.json over tokenizer.json for these.
  struct BertNormalizer {
    bool lowercase = true;
    bool split_chinese = true;
    std::optional<bool> strip_accents;
  };

  std::filesystem::path file;  // tokenizer.json, or with `bare` the vocabulary.
  std::optional<BareVocabulary> bare;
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
