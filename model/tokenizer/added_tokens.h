// The tokens that are found in a text before the tokenizer's own rules apply.

#pragma once

#include <array>
#include <map>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <vector>

#include "model/spec/config.h"
#include "model/tokenizer/vocabulary.h"

namespace embank {

struct TokenizerClass;

// In the order in which transformers adds them to a vocabulary that lacks them.
inline constexpr std::array kTokenRoles = {"bos_token", "eos_token", "unk_token", "sep_token",
                                           "pad_token", "cls_token", "mask_token"};

// The files beside a vocabulary.
struct TokenizerSettings {
  Config config;          // tokenizer_config.json
  Config special_tokens;  // special_tokens_map.json
  Config added_tokens;    // added_tokens.json
};

struct AddedToken {
  std::string content;
  bool single_word = false;
  bool lstrip = false;
  bool rstrip = false;
  bool normalized = false;
  bool special = true;

  // `saved` is the name of a special token, or an object with a token's settings.
  static AddedToken From(const nlohmann::json& saved, bool is_special = false);

  bool operator==(const AddedToken&) const = default;
};

class AddedTokens {
 public:
  explicit AddedTokens(const Vocabulary& vocabulary) : vocabulary_(&vocabulary) {}

  // A token that is there already keeps its place.
  void Set(const AddedToken& token);
  const AddedToken* Find(const std::string& content) const;
  std::optional<int> FindId(const std::string& content) const;

  // As in a tokenizer.json.
  nlohmann::json ToJson() const;

  std::map<std::string, std::string> by_role;  // Such as "[CLS]" for "cls_token".
  std::vector<std::string> special;            // Those with a role, and the extra ones.

 private:
  struct Numbered {
    AddedToken token;
    int id;
  };

  const Vocabulary* vocabulary_;
  std::map<std::string, Numbered> tokens_;
  int new_ids_ = 0;
};

// Gathers them from every place that lists some, by the rules of transformers'
// PreTrainedTokenizerBase._from_pretrained. A problem waits in `settings.config`.
AddedTokens ReadAddedTokens(TokenizerSettings& settings, const TokenizerClass& kind,
                            const Vocabulary& vocabulary);

}  // namespace embank
