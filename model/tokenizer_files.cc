#include "model/tokenizer_files.h"

#include <algorithm>
#include <array>
#include <map>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "base/status.h"
#include "base/text.h"

namespace embank {
namespace {

using enum TokenizerFamily;

// In the order in which transformers adds them to a vocabulary that lacks them.
constexpr std::array kRoles = {"bos_token", "eos_token", "unk_token", "sep_token",
                               "pad_token", "cls_token", "mask_token"};

struct TokenizerClass {
  TokenizerFamily family;
  std::string vocabulary_file;
  std::array<std::string, kRoles.size()> special_tokens;
};

std::optional<TokenizerClass> FindClass(std::string_view name) {
  if (name == "BertTokenizer" || name == "DistilBertTokenizer" || name == "ElectraTokenizer")
    return {{kBert, "vocab.txt", {"", "", "[UNK]", "[SEP]", "[PAD]", "[CLS]", "[MASK]"}}};
  if (name == "MPNetTokenizer")
    return {{kMpnet, "vocab.txt", {"<s>", "</s>", "[UNK]", "</s>", "<pad>", "<s>", "<mask>"}}};
  if (name == "RobertaTokenizer")
    return {{kRoberta, "vocab.json", {"<s>", "</s>", "<unk>", "</s>", "<pad>", "<s>", "<mask>"}}};
  if (name == "Qwen2Tokenizer") return {{kQwen, "vocab.json", {"", "<|endoftext|>"}}};
  if (name == "DebertaV2Tokenizer")
    return {
        {kDeberta, "spm.model", {"[CLS]", "[SEP]", "[UNK]", "[SEP]", "[PAD]", "[CLS]", "[MASK]"}}};
  return std::nullopt;
}

// `saved` is a text, or an object with the token's settings.
AddedToken ReadToken(const nlohmann::json& saved) {
  if (saved.is_string()) return {.content = saved};
  Config token("", saved);
  return {.content = token.Get<std::string>("content", ""),
          .single_word = token.Get("single_word", false),
          .lstrip = token.Get("lstrip", false),
          .rstrip = token.Get("rstrip", false),
          .normalized = token.Get("normalized", false),
          .special = token.Get("special", true)};
}

// By id. Newer versions list them in tokenizer_config.json, older ones in added_tokens.json.
absl::StatusOr<std::map<int, AddedToken>> ReadNumberedTokens(ModelFiles& files,
                                                             const fs::path& folder,
                                                             Config& config) {
  std::map<int, AddedToken> tokens;
  for (const auto& [key, saved] :
       config.Get<std::map<std::string, nlohmann::json>>("added_tokens_decoder", {})) {
    int id = 0;
    if (!absl::SimpleAtoi(key, &id))
      config.Reject("added_tokens_decoder", "has a key that is no id");
    tokens[id] = ReadToken(saved);
  }
  EMBANK_ASSIGN_OR_RETURN(Config older,
                          files.ReadIfPresent("added_tokens", folder / "added_tokens.json"));
  for (const auto& [content, id] : older.json().items()) {
    tokens.try_emplace(older.Get(content, 0),
                       AddedToken{.content = content, .normalized = true, .special = false});
  }
  EMBANK_RETURN_IF_ERROR(older.status());
  return tokens;
}

absl::StatusOr<BareVocabulary> ReadBareVocabulary(ModelFiles& files, const fs::path& folder,
                                                  const TokenizerClass& kind, Config& config) {
  BareVocabulary bare{.family = kind.family,
                      .lowercase = config.Get("do_lower_case", false),
                      .split_punctuation = config.Get("split_by_punct", false)};
  if (kind.vocabulary_file == "vocab.json") {
    EMBANK_ASSIGN_OR_RETURN(bare.merges, files.Use("merges", folder / "merges.txt"));
  }
  EMBANK_ASSIGN_OR_RETURN(const auto numbered, ReadNumberedTokens(files, folder, config));
  for (const auto& [id, token] : numbered) bare.added_tokens.push_back(token);

  EMBANK_ASSIGN_OR_RETURN(
      Config map, files.ReadIfPresent("special_tokens", folder / "special_tokens_map.json"));
  const auto saved = [&](const char* key, nlohmann::json fallback) {
    return map.Get(key, config.Get(key, std::move(fallback)));
  };
  const auto add = [&bare](const AddedToken& token) {
    const auto known = std::ranges::find(bare.added_tokens, token.content, &AddedToken::content);
    if (known == bare.added_tokens.end()) {
      if (!token.content.empty()) bare.added_tokens.push_back(token);
    } else if (!known->special) {
      *known = token;
    }
    return token.content;
  };
  std::map<std::string_view, std::string> by_role;
  for (size_t i = 0; i < kRoles.size(); ++i) {
    AddedToken token = ReadToken(saved(kRoles[i], kind.special_tokens[i]));
    token.lstrip |= kind.family == kMpnet && i + 1 == kRoles.size();
    by_role[kRoles[i]] = add(token);
  }
  for (const char* key : {"additional_special_tokens", "extra_special_tokens"}) {
    for (const nlohmann::json& token : saved(key, nullptr)) add(ReadToken(token));
  }
  bare.opening_token = by_role["cls_token"];
  bare.closing_token = by_role["sep_token"];
  bare.unknown_token = by_role["unk_token"];
  return bare;
}

absl::Status ReadLimits(Config& config, const Pipeline& pipeline, ModelDescription& model) {
  // A double, because "no limit" is written as 1e30.
  const double limit = config.Get<double>("model_max_length", model.max_positions);
  if (limit < 1) config.Reject("model_max_length", "is out of range");
  model.max_tokens = static_cast<int>(std::clamp<double>(limit, 0, model.max_positions));
  model.max_sentence_tokens =
      std::min(pipeline.max_tokens.value_or(model.max_tokens), model.max_positions);
  return config.status();
}

}  // namespace

absl::Status ReadTokenizer(ModelFiles& files, const Pipeline& pipeline, std::string default_class,
                           ModelSpec& spec) {
  const fs::path& folder = pipeline.transformer_folder;
  EMBANK_ASSIGN_OR_RETURN(
      Config config, files.ReadIfPresent("tokenizer_config", folder / "tokenizer_config.json"));
  const auto class_name = config.Get("tokenizer_class", std::move(default_class));
  const std::optional<TokenizerClass> kind = FindClass(absl::StripSuffix(class_name, "Fast"));

  TokenizerSpec& tokenizer = spec.tokenizer;
  if (files.Has(folder / "tokenizer.json")) {
    EMBANK_ASSIGN_OR_RETURN(tokenizer.file, files.Use("tokenizer", folder / "tokenizer.json"));
  } else if (kind && files.Has(folder / kind->vocabulary_file)) {
    EMBANK_ASSIGN_OR_RETURN(tokenizer.file,
                            files.Use("vocabulary", folder / kind->vocabulary_file));
    EMBANK_ASSIGN_OR_RETURN(tokenizer.bare, ReadBareVocabulary(files, folder, *kind, config));
  } else {
    return absl::NotFoundError(absl::StrCat(
        "it has no tokenizer.json",
        kind ? " or " + kind->vocabulary_file : ", which a " + Quote(class_name) + " needs",
        ". Load its tokenizer with transformers' AutoTokenizer and call save_pretrained to write "
        "one."));
  }

  if (kind && (kind->family == kBert || kind->family == kMpnet)) {
    tokenizer.bert_normalizer = {.lowercase = config.Get("do_lower_case", true),
                                 .split_chinese = config.Get("tokenize_chinese_chars", true),
                                 .strip_accents = config.Find<bool>("strip_accents")};
  } else if (kind && kind->family == kRoberta) {
    tokenizer.add_prefix_space = config.Get("add_prefix_space", false);
  }
  tokenizer.lowercase_first = pipeline.lowercase;
  tokenizer.truncate_left = config.Get<std::string>("truncation_side", "right") == "left";
  return ReadLimits(config, pipeline, spec.description);
}

}  // namespace embank
