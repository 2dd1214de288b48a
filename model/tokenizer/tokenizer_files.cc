#include "model/tokenizer/tokenizer_files.h"

#include <algorithm>
#include <map>
#include <ranges>
#include <vector>

#include "absl/base/no_destructor.h"
#include "absl/synchronization/mutex.h"
#include "base/status.h"
#include "base/text.h"
#include "model/tokenizer/classes.h"
#include "model/tokenizer/first_revision.h"

namespace embank {
namespace {

using nlohmann::json;

constexpr const char* kSpecialTokensFile = "special_tokens_map.json";
constexpr const char* kAddedTokensFile = "added_tokens.json";

// All that a tokenizer is made from.
struct Ingredients {
  std::string class_name;  // As the files have it.
  const TokenizerClass* kind = nullptr;
  const TokenizerClass* auto_kind = nullptr;  // AutoTokenizer's choice, if embank has that class.
  TokenizerSpec files;
  TokenizerSettings settings;
  TokenizerContext context;
};

struct Assembly {
  FoundTokenizer tokenizer;
  bool needs_older_lists = false;  // Whether those two files change it.
  // The class, if it is not the one that AutoTokenizer takes for the same files.
  std::string_view other_class;
};

// Whether some step of a tokenizer.json, however deep, has `value` under `key`.
bool Mentions(const json& part, const char* key, const json& value) {
  if (part.contains(key) && part[key] == value) return true;
  return part.is_structured() &&
         std::ranges::any_of(part, [&](const json& each) { return Mentions(each, key, value); });
}

bool TellsPairsApart(const json& processor) {
  if (Mentions(processor, "type", "TemplateProcessing")) return Mentions(processor, "type_id", 1);
  return !Mentions(processor, "type", "RobertaProcessing");
}

bool ClosesWithSpecialToken(const json& processor, const AddedTokens& tokens) {
  const json closing = processor.contains("sep") ? processor["sep"].at(0)
                       : processor.contains("single")
                           ? processor["single"]
                                 .at(processor["single"].size() - 1)
                                 .value("/SpecialToken/id"_json_pointer, json())
                           : json();
  return closing.is_string() && std::ranges::count(tokens.special, closing.get<std::string>()) > 0;
}

void LowercaseFirst(json& parts) {
  json& normalizer = parts["normalizer"];
  if (Mentions(normalizer, "type", "Lowercase")) return;
  json steps = json::array({{{"type", "Lowercase"}}});
  if (!normalizer.is_null()) steps.push_back(std::move(normalizer));
  normalizer = {{"type", "Sequence"}, {"normalizers", std::move(steps)}};
}

std::vector<int32_t> FindPadding(const AddedTokens& tokens) {
  const auto padding = tokens.by_role.find("pad_token");
  if (padding == tokens.by_role.end()) return {};
  const std::optional<int> id = tokens.FindId(padding->second);
  const auto roles = std::ranges::count(std::views::values(tokens.by_role), padding->second);
  return id ? std::vector<int32_t>(roles > 1 ? 2 : 1, *id) : std::vector<int32_t>();
}

bool PadsLeft(const Config& config, const json& saved_padding, const TokenizerClass& kind) {
  if (config.json().contains("padding_side")) return config.json()["padding_side"] == "left";
  return saved_padding.is_null() ? kind.pads_left : Mentions(saved_padding, "direction", "Left");
}

// A vocabulary of bytes has no use for one, and may name the token that closes a text.
int32_t FindUnknownId(const json& model, const AddedTokens& tokens) {
  const json name = model.value("unk_token", json());
  const json number = model.value("unk_id", json());
  const int id = name.is_string()             ? tokens.FindId(name).value_or(-1)
                 : number.is_number_integer() ? number.get<int>()
                                              : -1;
  for (const char* role : {"eos_token", "pad_token"}) {
    const auto token = tokens.by_role.find(role);
    if (token != tokens.by_role.end() && tokens.FindId(token->second) == id) return -1;
  }
  return id;
}

// Many checkpoints like Llama 3 name Llama 2's class, and AutoTokenizer sees through that.
void CorrectLlamaClass(const Vocabulary& vocabulary, Ingredients& from) {
  if (from.auto_kind != FindTokenizerClass("LlamaTokenizer")) return;
  if (!Mentions(vocabulary.parts(), "type", "ByteLevel") && !vocabulary.FindId("ByteLevel")) return;
  from.auto_kind = FindTokenizerClass("TokenizersBackend");
  if (!from.context.given_class) from.kind = from.auto_kind;
}

absl::StatusOr<Assembly> Assemble(Ingredients from, Vocabulary vocabulary) {
  CorrectLlamaClass(vocabulary, from);
  const TokenizerClass& kind = *from.kind;
  Config& config = from.settings.config;
  const json& saved = vocabulary.parts();
  if (!kind.IsGeneric() && saved["model"]["type"] != kind.model) {
    return Invalid("its ", Quote(from.class_name), " needs a vocabulary of the type ", kind.model,
                   ", and tokenizer.json has another. Correct \"tokenizer_class\" in "
                   "tokenizer_config.json.");
  }
  if (kind.has_sentinels && !vocabulary.is_tokenizer_json()) {
    const std::vector<std::string> sentinels = ListSentinels(config);
    vocabulary.Append({sentinels.rbegin(), sentinels.rend()});
  }
  const AddedTokens tokens = ReadAddedTokens(from.settings, kind, vocabulary);
  json parts = BuildTokenizer(kind, {config, vocabulary, tokens});

  if (Mentions(parts["post_processor"], "single", json::array()))
    return Invalid("tokenizer.json has an empty template.");

  Assembly assembly{.tokenizer = {.spec = from.files}};
  TokenizerSpec& spec = assembly.tokenizer.spec;
  for (const std::string& token : tokens.special) {
    if (const std::optional<int> id = tokens.FindId(token)) spec.special_ids.insert(*id);
  }
  if (from.kind != from.auto_kind)
    assembly.other_class = kind.names.substr(0, kind.names.find(' '));
  spec.padding = FindPadding(tokens);
  spec.pads_left = PadsLeft(config, saved.value("padding", json()), kind);
  spec.unknown_id = FindUnknownId(parts["model"], tokens);
  spec.split_special_tokens = config.Get("split_special_tokens", false);
  const auto inputs = config.Find<std::vector<std::string>>("model_input_names");
  spec.gives_type_ids =
      (inputs ? std::ranges::count(*inputs, "token_type_ids") > 0 : kind.gives_type_ids) ||
      !from.context.has_type_embeddings || !TellsPairsApart(parts["post_processor"]);
  const auto side = config.Find<std::string>("truncation_side");
  spec.truncate_left =
      side ? side == "left" : Mentions(saved.value("truncation", json()), "direction", "Left");
  assembly.tokenizer.max_tokens = config.Find<double>(
      config.json().contains("model_max_length") ? "model_max_length" : "max_len");
  if (assembly.tokenizer.max_tokens.value_or(1) < 1)
    config.Reject("model_max_length", "is out of range");
  EMBANK_RETURN_IF_ERROR(config.status());

  const json canonical = Canonical(parts);
  assembly.tokenizer.closes_with_special_token =
      ClosesWithSpecialToken(canonical["post_processor"], tokens);
  assembly.tokenizer.is_as_in_first_revision =
      from.context.has_first_revision && !spec.split_special_tokens && spec.gives_type_ids &&
      spec.truncate_left == (side == "left") &&
      canonical == Canonical(FirstRevisionOfTokenizer(from.settings, from.class_name, vocabulary));

  TokenizerSettings newer{.config = config};
  const AddedTokens fewer = ReadAddedTokens(newer, kind, vocabulary);
  assembly.needs_older_lists =
      Canonical(BuildTokenizer(kind, {newer.config, vocabulary, fewer})) != canonical ||
      // The older architectures must keep their fingerprints.
      (!from.context.has_first_revision && FindPadding(fewer) != spec.padding);

  if (from.context.lowercase_first) LowercaseFirst(parts);
  if (Canonical(parts) != Canonical(saved)) spec.changes = parts.dump();
  return assembly;
}

// A daemon looks at a folder for every view, and a vocabulary can take tenths of a second to read.
absl::StatusOr<Assembly> AssembleOnce(const Ingredients& from) {
  EMBANK_ASSIGN_OR_RETURN(const std::string digest, FileDigest(from.files.file));
  const auto& [config, special_tokens, added_tokens] = from.settings;
  const json key = {digest,
                    from.files.file,
                    from.class_name,
                    from.kind->names,
                    from.auto_kind != nullptr ? from.auto_kind->names : "",
                    from.context.given_class.has_value(),
                    from.context.has_first_revision,
                    config.json(),
                    special_tokens.json(),
                    added_tokens.json(),
                    from.context.lowercase_first,
                    from.context.has_type_embeddings};
  constexpr size_t kMostKept = 32;
  static absl::NoDestructor<absl::Mutex> mutex;
  static absl::NoDestructor<std::map<json, Assembly>> outcomes;
  const absl::MutexLock lock(*mutex);
  if (const auto known = outcomes->find(key); known != outcomes->end()) return known->second;

  EMBANK_ASSIGN_OR_RETURN(Vocabulary vocabulary, Vocabulary::Read(from.files));
  try {
    EMBANK_ASSIGN_OR_RETURN(Assembly assembly, Assemble(from, std::move(vocabulary)));
    if (outcomes->size() == kMostKept) outcomes->clear();
    return (*outcomes)[key] = std::move(assembly);
  } catch (const json::exception& error) {
    return Invalid("its tokenizer's files have a value of the wrong form: ",
                   ScrubUtf8(error.what()));
  }
}

absl::Status ChooseClass(Ingredients& from) {
  Config& config = from.settings.config;
  const TokenizerContext& context = from.context;
  const json own_code = config.Get("auto_map", json::object());
  if (own_code.is_array() || own_code.contains("AutoTokenizer")) {
    config.Refuse("auto_map", "names code of the model's own, which embank does not run",
                  /*needs_own_code=*/true);
  }
  from.class_name = config.Get("tokenizer_class",
                               context.config_class.value_or(std::string(context.choice.usual)));
  EMBANK_RETURN_IF_ERROR(config.status());
  from.auto_kind =
      FindTokenizerClass(context.choice.is_fixed ? context.choice.usual : from.class_name);
  from.kind = context.given_class ? FindTokenizerClass(*context.given_class) : from.auto_kind;
  from.class_name = context.given_class.value_or(from.class_name);
  if (from.kind != nullptr) return absl::OkStatus();
  return Unsupported("its tokenizer is a ", Quote(from.class_name),
                     ", a class that is not built in.");
}

absl::Status ChooseFiles(ModelFiles& files, Ingredients& from) {
  if (files.Has("tokenizer.json")) {
    if (from.kind->is_slow) {
      return Unsupported("it has a tokenizer.json, which its ", Quote(from.class_name),
                         " reads only in part.");
    }
    EMBANK_ASSIGN_OR_RETURN(from.files.file, files.Use("tokenizer", "tokenizer.json"));
    return absl::OkStatus();
  }
  const std::string name(from.kind->vocabulary_file);
  if (name.empty() || !files.Has(name)) {
    // From no files at all, AutoTokenizer makes up a tokenizer with an empty vocabulary.
    const char* remedy = HasTokenizer(files)
                             ? "Load its tokenizer with transformers' AutoTokenizer and call "
                               "save_pretrained to write one."
                             : "Save the tokenizer that it was trained with into its folder. If it "
                               "is part of a diffusers pipeline, leave it beside model_index.json.";
    return absl::NotFoundError(absl::StrCat(
        "it has no tokenizer.json",
        name.empty() ? ", which a " + Quote(from.class_name) + " needs" : " or " + name, ". ",
        remedy));
  }
  for (const char* other : {"tokenizer.model", "tekken.json", "tiktoken.model"}) {
    if (files.Has(other))
      return Unsupported("transformers takes its ", other, " in place of ", name, ".");
  }
  EMBANK_ASSIGN_OR_RETURN(from.files.file, files.Use("vocabulary", name));
  if (name == "vocab.json") {
    EMBANK_ASSIGN_OR_RETURN(from.files.merges, files.Use("merges", "merges.txt"));
  }
  return absl::OkStatus();
}

absl::Status ReadOlderLists(ModelFiles& files, TokenizerSettings& settings) {
  EMBANK_ASSIGN_OR_RETURN(settings.added_tokens, files.Peek(kAddedTokensFile));
  EMBANK_ASSIGN_OR_RETURN(settings.special_tokens, files.Peek(kSpecialTokensFile));
  // transformers takes any setting from this file.
  Config& map = settings.special_tokens;
  map.Apply({&TokenizerKeys()});
  for (const auto& [key, value] : map.json().items()) {
    if (value.is_boolean() || (!key.ends_with("_token") && !key.ends_with("_tokens")))
      map.Refuse(key, "belongs in tokenizer_config.json");
  }
  return map.status();
}

}  // namespace

bool HasTokenizer(ModelFiles& files) {
  return std::ranges::any_of(
      std::array{"tokenizer_config.json", "tokenizer.json", "vocab.txt", "vocab.json", "spm.model"},
      [&files](const char* name) { return files.Has(name); });
}

absl::StatusOr<FoundTokenizer> ReadTokenizer(ModelFiles& files, const TokenizerContext& context) {
  Ingredients from{.context = context};
  Config& config = from.settings.config;
  EMBANK_ASSIGN_OR_RETURN(config, files.ReadIfPresent("tokenizer_config", "tokenizer_config.json"));
  config.Apply({&TokenizerKeys()});
  EMBANK_RETURN_IF_ERROR(ChooseClass(from));
  EMBANK_RETURN_IF_ERROR(ChooseFiles(files, from));
  const bool is_bare = from.files.file.filename() != "tokenizer.json";
  if (is_bare || !config.json().contains("added_tokens_decoder"))
    EMBANK_RETURN_IF_ERROR(ReadOlderLists(files, from.settings));

  EMBANK_ASSIGN_OR_RETURN(Assembly assembly, AssembleOnce(from));
  // Beside a tokenizer.json, they mostly repeat it, and are then no part of the fingerprint.
  if (is_bare || assembly.needs_older_lists) {
    EMBANK_RETURN_IF_ERROR(files.ReadIfPresent("added_tokens", kAddedTokensFile).status());
    EMBANK_RETURN_IF_ERROR(files.ReadIfPresent("special_tokens", kSpecialTokensFile).status());
  }
  if (!assembly.other_class.empty()) files.Note("tokenizer_class", assembly.other_class);
  return std::move(assembly.tokenizer);
}

}  // namespace embank
