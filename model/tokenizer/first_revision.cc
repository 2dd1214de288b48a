#include "model/tokenizer/first_revision.h"

#include <map>
#include <ranges>
#include <set>

#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "model/tokenizer/classes.h"

namespace embank {
namespace {

using nlohmann::json;

// It took them from every file at once.
AddedTokens TokensOfBareVocabulary(const TokenizerSettings& settings, const TokenizerClass& kind,
                                   const Vocabulary& vocabulary) {
  const auto read = [](json saved) {
    if (saved.is_object()) saved.emplace("special", true);
    if (saved.is_object()) saved.emplace("normalized", false);
    return AddedToken::From(saved);
  };
  std::map<int, AddedToken> numbered;
  for (const auto& [content, id] : settings.added_tokens.json().items())
    numbered[id] = {.content = content, .normalized = true, .special = false};
  const json decoder = settings.config.json().value("added_tokens_decoder", json());
  for (const auto& [key, saved] : decoder.items()) {
    if (int id = 0; absl::SimpleAtoi(key, &id)) numbered[id] = read(saved);
  }
  AddedTokens tokens(vocabulary);
  for (const AddedToken& token : std::views::values(numbered)) tokens.Set(token);

  json special = json::parse(kind.default_tokens);
  if (kind.resets_special_tokens) special = {{"eos_token", special["eos_token"]}};
  for (const Config* file : {&settings.config, &settings.special_tokens}) {
    for (const auto& [key, saved] : file->json().items()) {
      if (!saved.is_null()) special[key] = saved;
    }
  }
  const auto add = [&tokens](const AddedToken& token) {
    const AddedToken* known = tokens.Find(token.content);
    if (known == nullptr || !known->special) tokens.Set(token);
  };
  for (const std::string role : kTokenRoles) {
    if (!special.contains(role)) continue;
    AddedToken token = read(special[role]);
    token.lstrip |= kind.strips_before_mask && role == "mask_token";
    add(token);
    tokens.by_role[role] = token.content;
  }
  for (const char* key : {"additional_special_tokens", "extra_special_tokens"}) {
    for (const json& saved : special.value(key, json())) add(read(saved));
  }
  for (const json& piece : vocabulary.parts().value(kControlPieces, json()))
    tokens.Set({.content = piece});
  return tokens;
}

}  // namespace

json FirstRevisionOfTokenizer(TokenizerSettings settings, std::string_view class_name,
                              const Vocabulary& vocabulary) {
  class_name = absl::StripSuffix(class_name, "Fast");
  const bool is_roberta = class_name == "RobertaTokenizer";
  const bool add_prefix_space = is_roberta && settings.config.Get("add_prefix_space", false);
  if (const TokenizerClass* kind = FindTokenizerClass(class_name);
      kind != nullptr && !vocabulary.is_tokenizer_json()) {
    json followed = settings.config.json();
    for (const char* key : {"add_bos_token", "add_eos_token", "trim_offsets"}) followed.erase(key);
    if (!is_roberta) followed.erase("add_prefix_space");
    Config config("", std::move(followed));
    return BuildTokenizer(
        *kind, {config, vocabulary, TokensOfBareVocabulary(settings, *kind, vocabulary)});
  }

  json parts = vocabulary.parts();
  const auto is = [&parts](const char* part, const char* type) {
    return parts[part].contains("type") && parts[part]["type"] == type;
  };
  const std::set<std::string_view> like_bert = {"BertTokenizer", "DistilBertTokenizer",
                                                "ElectraTokenizer", "MPNetTokenizer"};
  if (like_bert.contains(class_name) && is("normalizer", "BertNormalizer")) {
    const AddedTokens none(vocabulary);
    parts["normalizer"] =
        FindTokenizerClass(class_name)->build({settings.config, vocabulary, none})["normalizer"];
  }
  if (is_roberta && is("pre_tokenizer", "ByteLevel")) {
    parts["pre_tokenizer"]["add_prefix_space"] = add_prefix_space;
    if (is("post_processor", "RobertaProcessing"))
      parts["post_processor"]["add_prefix_space"] = add_prefix_space;
  }
  return parts;
}

}  // namespace embank
