// The tokenizer classes of transformers that embank follows.
//
// A class takes just the vocabulary from a tokenizer.json, and builds the other parts anew from its
// own rules and settings. Only the generic class runs the file as it is.

#pragma once

#include <nlohmann/json.hpp>
#include <string>
#include <string_view>
#include <vector>

#include "model/spec/config.h"
#include "model/tokenizer/added_tokens.h"
#include "model/tokenizer/vocabulary.h"

namespace embank {

struct TokenizerClass {
  // What a class builds from. A problem waits in `config`.
  struct Inputs {
    Config& config;
    const Vocabulary& vocabulary;
    const AddedTokens& tokens;
  };

  std::string_view names;                  // With spaces between them, and without "Fast".
  std::string_view model;                  // The type of vocabulary that it takes. Empty: any.
  std::string_view vocabulary_file;        // What can stand in for tokenizer.json, if anything.
  std::string_view default_tokens = "{}";  // JSON: by role, and the "additional" ones.
  // The "normalizer", "pre_tokenizer", "post_processor" and "model" of a tokenizer.json.
  nlohmann::json (*build)(const Inputs& inputs);
  bool gives_type_ids = false;
  bool strips_before_mask = false;     // Its mask token takes in the space before it.
  bool resets_special_tokens = false;  // It drops their saved settings.
  bool pads_left = false;
  bool takes_saved_pad_token = false;  // That of a tokenizer.json's padding, if it is given none.
  bool has_sentinels = false;          // T5's "<extra_id_0>" and so on.
  // Written in Python: it reads no tokenizer.json, and keeps the saved ids of added tokens.
  bool is_slow = false;

  bool IsGeneric() const { return model.empty(); }
};

// Null if embank does not follow that class.
const TokenizerClass* FindTokenizerClass(std::string_view name);

// As many as "extra_ids" asks for, from "<extra_id_0>" on.
std::vector<std::string> ListSentinels(Config& config);

// A whole tokenizer.json, less its vocabulary.
nlohmann::json BuildTokenizer(const TokenizerClass& kind, const TokenizerClass::Inputs& inputs);

// Spells the same parts of a tokenizer.json the same way, whichever version saved them.
nlohmann::json Canonical(const nlohmann::json& tokenizer);

}  // namespace embank
