#include "model/tokenizer/added_tokens.h"

#include <algorithm>
#include <ranges>
#include <set>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "base/status.h"
#include "base/text.h"
#include "model/tokenizer/classes.h"

namespace embank {
namespace {

using nlohmann::json;

// The special tokens as the files have them: each a name, or an object.
struct SpecialTokens {
  json by_role = json::object();  // Also roles of the model's own, such as "image_token".
  json extra;       // A list. Null if no file has the key that transformers looks for,
  json additional;  // and then it takes this one.

  // An object under the key of the extra tokens gives them roles.
  void TakeExtra(const json& saved) {
    if (saved.is_object()) {
      by_role.update(saved);
      return;
    }
    if (extra.is_null()) extra = json::array();
    if (saved.is_array()) extra.insert(extra.end(), saved.begin(), saved.end());
  }

  void TakeRoles(const json& file) {
    for (const auto& [key, saved] : file.items()) {
      const bool is_token = saved.is_string() || saved.contains("content");
      if (std::ranges::count(kTokenRoles, key) > 0 || (key.ends_with("_token") && is_token))
        by_role[key] = saved;
    }
  }

  const json& Unnamed() const { return extra.is_null() ? additional : extra; }
};

SpecialTokens ReadSpecialTokens(const json& config) {
  SpecialTokens tokens;
  tokens.TakeRoles(config);
  const json own_roles = config.value("model_specific_special_tokens", json());
  const json extra = config.value("extra_special_tokens", json());
  if (config.contains("additional_special_tokens") && extra.empty()) {
    tokens.TakeExtra(config["additional_special_tokens"]);
  } else {
    if (config.contains("extra_special_tokens")) tokens.TakeExtra(extra);
    tokens.additional = config.value("additional_special_tokens", json());
  }
  // Any role of the model's own that is found elsewhere takes the place of all of these.
  const auto is_standard = [](const auto& role) {
    return std::ranges::count(kTokenRoles, role.key()) > 0;
  };
  const auto roles = tokens.by_role.items();
  if (own_roles.is_object() && std::all_of(roles.begin(), roles.end(), is_standard))
    tokens.by_role.update(own_roles);
  return tokens;
}

void TakeSpecialTokensMap(const json& file, SpecialTokens& tokens) {
  tokens.TakeRoles(file);
  if (file.contains("extra_special_tokens")) tokens.TakeExtra(file["extra_special_tokens"]);
  if (file.contains("additional_special_tokens"))
    tokens.additional = file["additional_special_tokens"];
}

// Newer versions list them in tokenizer_config.json, and then no other list counts.
std::map<int, json> ReadNumberedTokens(TokenizerSettings& settings, const json& saved_tokens,
                                       SpecialTokens& special) {
  std::map<int, json> tokens;
  if (const auto decoder = settings.config.Find<json>("added_tokens_decoder")) {
    for (const auto& [key, saved] : decoder->items()) {
      int id = 0;
      if (!absl::SimpleAtoi(key, &id))
        settings.config.Reject("added_tokens_decoder", "has a key that is no id");
      tokens[id] = saved;
    }
    return tokens;
  }
  TakeSpecialTokensMap(settings.special_tokens.json(), special);
  std::set<std::string> special_names;
  for (const char* role : kTokenRoles) {
    if (const json saved = special.by_role.value(role, json()); !saved.is_null())
      special_names.insert(AddedToken::From(saved).content);
  }
  for (const json& saved : special.extra) special_names.insert(AddedToken::From(saved).content);
  for (const auto& [content, id] : settings.added_tokens.json().items()) {
    const bool is_special = special_names.contains(content);
    tokens[id] = {{"content", content}, {"normalized", !is_special}, {"special", is_special}};
  }
  for (const json& saved : saved_tokens) tokens[saved.at("id")] = saved;
  return tokens;
}

// The standard ones first.
std::vector<std::string> ListRoles(const json& by_role) {
  std::vector<std::string> roles(kTokenRoles.begin(), kTokenRoles.end());
  for (const auto& [role, saved] : by_role.items()) {
    if (std::ranges::count(kTokenRoles, role) == 0) roles.push_back(role);
  }
  std::erase_if(roles,
                [&](const std::string& role) { return by_role.value(role, json()).is_null(); });
  return roles;
}

void AddSentinels(Config& config, json& additional) {
  const auto is_sentinel = [](const json& saved) {
    return absl::StrContains(AddedToken::From(saved).content, "<extra_id_");
  };
  if (std::any_of(additional.begin(), additional.end(), is_sentinel)) return;
  for (const std::string& sentinel : ListSentinels(config)) additional.push_back(sentinel);
}

absl::Status CheckSavedIds(const std::map<int, json>& numbered, const AddedTokens& tokens) {
  for (const auto& [id, saved] : numbered) {
    const std::string content = AddedToken::From(saved).content;
    if (tokens.FindId(content) != id)
      return Unsupported("the id ", id, " of its added token ", Quote(content),
                         " is out of order.");
  }
  return absl::OkStatus();
}

}  // namespace

AddedToken AddedToken::From(const json& saved, bool is_special) {
  if (saved.is_string()) return {.content = saved};
  is_special |= saved.value("special", false);
  return {.content = saved.at("content"),
          .single_word = saved.value("single_word", false),
          .lstrip = saved.value("lstrip", false),
          .rstrip = saved.value("rstrip", false),
          .normalized = saved.value("normalized", !is_special),
          .special = is_special};
}

void AddedTokens::Set(const AddedToken& token) {
  if (token.content.empty()) return;
  const std::optional<int> id = FindId(token.content);
  tokens_[token.content] = {token, id ? *id : vocabulary_->size() + new_ids_++};
}

const AddedToken* AddedTokens::Find(const std::string& content) const {
  const auto found = tokens_.find(content);
  return found == tokens_.end() ? nullptr : &found->second.token;
}

std::optional<int> AddedTokens::FindId(const std::string& content) const {
  const auto found = tokens_.find(content);
  return found == tokens_.end() ? vocabulary_->FindId(content) : found->second.id;
}

json AddedTokens::ToJson() const {
  json list = json::array();
  for (const auto& [token, id] : std::views::values(tokens_)) {
    list.push_back({{"id", id},
                    {"content", token.content},
                    {"single_word", token.single_word},
                    {"lstrip", token.lstrip},
                    {"rstrip", token.rstrip},
                    {"normalized", token.normalized},
                    {"special", token.special}});
  }
  std::sort(list.begin(), list.end(),
            [](const json& a, const json& b) { return a["id"] < b["id"]; });
  return list;
}

AddedTokens ReadAddedTokens(TokenizerSettings& settings, const TokenizerClass& kind,
                            const Vocabulary& vocabulary) {
  const json saved_tokens = vocabulary.parts().value("added_tokens", json());
  SpecialTokens special = ReadSpecialTokens(settings.config.json());
  const std::map<int, json> numbered = ReadNumberedTokens(settings, saved_tokens, special);

  const json defaults = json::parse(kind.default_tokens);
  const json padding = vocabulary.parts().value("padding", json());
  if (kind.takes_saved_pad_token && padding.is_object())
    special.by_role.emplace("pad_token", padding.at("pad_token"));
  for (const char* role : kTokenRoles) special.by_role.emplace(role, defaults.value(role, json()));
  if (kind.IsGeneric() && padding.is_object() && special.by_role["pad_token"].is_null())
    special.by_role["pad_token"] = padding.at("pad_token");
  if (special.additional.is_null()) special.additional = defaults.value("additional", json());
  special.additional = vocabulary.parts().value(kControlPieces, special.additional);
  if (kind.has_sentinels) AddSentinels(settings.config, special.additional);

  AddedTokens tokens(vocabulary);
  if (kind.IsGeneric()) {
    for (const json& saved : saved_tokens) tokens.Set(AddedToken::From(saved));
  }
  const AddedTokens from_file = tokens;
  const std::vector<std::string> roles = ListRoles(special.by_role);
  std::set<std::string> named;
  for (const std::string& role : roles)
    named.insert(tokens.by_role[role] = AddedToken::From(special.by_role[role]).content);
  for (const json& saved : std::views::values(numbered)) {
    const AddedToken token = AddedToken::From(saved);
    const AddedToken* before = from_file.Find(token.content);
    if (before == nullptr || *before != token)
      tokens.Set(AddedToken::From(saved, named.contains(token.content)));
  }

  if (kind.is_slow) settings.config.Fail(CheckSavedIds(numbered, tokens));

  const AddedTokens listed = tokens;
  int own_new_tokens = 0;
  for (const std::string& role : roles) {
    const json& saved = special.by_role[role];
    AddedToken token = AddedToken::From(saved, /*is_special=*/true);
    token.lstrip |= kind.strips_before_mask && role == "mask_token" && saved.is_string();
    // Their ids would depend on the order of an object's keys.
    if (std::ranges::count(kTokenRoles, role) == 0 && !tokens.FindId(token.content) &&
        ++own_new_tokens > 1)
      settings.config.Refuse(role, "is one of several tokens that no file gives an id");
    if (listed.Find(token.content) == nullptr) tokens.Set(token);
    tokens.special.push_back(token.content);
  }
  for (const json& saved : special.Unnamed()) {
    const AddedToken token =
        AddedToken::From(saved, named.contains(AddedToken::From(saved).content));
    if (listed.Find(token.content) == nullptr) tokens.Set(token);
    tokens.special.push_back(token.content);
  }
  if (kind.resets_special_tokens) {
    for (const std::string& content : tokens.special) tokens.Set({.content = content});
  }
  return tokens;
}

}  // namespace embank
