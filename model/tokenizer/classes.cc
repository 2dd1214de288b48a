#include "model/tokenizer/classes.h"

#include <algorithm>
#include <array>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"

namespace embank {
namespace {

using nlohmann::json;
using Inputs = TokenizerClass::Inputs;

// Its text and its id.
json TokenOf(const Inputs& inputs, const char* role) {
  const auto found = inputs.tokens.by_role.find(role);
  if (found == inputs.tokens.by_role.end() || found->second.empty()) {
    inputs.config.Reject(role, "names no token, and this tokenizer needs one");
    return {"", 0};
  }
  return {found->second, inputs.tokens.FindId(found->second).value_or(0)};
}

// A template's pieces are "A", "B" or tokens. Those of `second` follow a pair's first text.
json Template(const std::vector<json>& first, const std::vector<json>& second, int second_type) {
  json processor = {{"type", "TemplateProcessing"}, {"special_tokens", json::object()}};
  const auto add = [&processor](const char* form, const std::vector<json>& pieces, int type) {
    for (const json& piece : pieces) {
      const json& name = piece.is_string() ? piece : piece.at(0);
      processor[form].push_back(
          {{piece.is_string() ? "Sequence" : "SpecialToken", {{"id", name}, {"type_id", type}}}});
      if (piece.is_string()) continue;
      processor["special_tokens"][name.get<std::string>()] = {
          {"id", name}, {"ids", json::array({piece.at(1)})}, {"tokens", json::array({name})}};
    }
  };
  add("single", first, 0);
  add("pair", first, 0);
  add("pair", second, second_type);
  return processor;
}

json BertTemplate(const json& opening, const json& closing) {
  return Template({opening, "A", closing}, {"B", closing}, 1);
}

json RobertaProcessing(const Inputs& inputs, bool trim_offsets, bool add_prefix_space) {
  return {{"type", "RobertaProcessing"},
          {"cls", TokenOf(inputs, "cls_token")},
          {"sep", TokenOf(inputs, "sep_token")},
          {"trim_offsets", trim_offsets},
          {"add_prefix_space", add_prefix_space}};
}

json ByteLevel(bool add_prefix_space, bool use_regex) {
  return {{"type", "ByteLevel"},
          {"add_prefix_space", add_prefix_space},
          {"trim_offsets", true},
          {"use_regex", use_regex}};
}

json Metaspace(std::string_view prepend_scheme, bool split = true) {
  return {{"type", "Metaspace"},
          {"replacement", "\u2581"},
          {"prepend_scheme", prepend_scheme},
          {"split", split}};
}

// `pattern` is {"String": ...} or {"Regex": ...}.
json SplitAt(const json& pattern, std::string_view behavior, bool invert = false) {
  return {{"type", "Split"}, {"pattern", pattern}, {"behavior", behavior}, {"invert", invert}};
}

json Splitters(const std::vector<json>& steps) {
  return {{"type", "Sequence"}, {"pretokenizers", steps}};
}

json Unigram(int unknown_id) { return {{"type", "Unigram"}, {"unk_id", unknown_id}}; }

// SentencePiece's own normalizer, which is all that a class keeps of the saved ones. Or null.
json CharacterMap(const Vocabulary& vocabulary) {
  const json saved = vocabulary.parts().value("normalizer", json());
  if (saved.is_null()) return {};
  for (const json& step : saved.value("normalizers", json::array({saved}))) {
    if (step.value("type", "") == "Precompiled") return step;
  }
  return {};
}

json Generic(const Inputs& inputs) {
  const json& saved = inputs.vocabulary.parts();
  if (saved["model"].value("dropout", json()) > 0)
    inputs.config.Fail(absl::InvalidArgumentError(
        "tokenizer.json: \"dropout\" makes its tokens random. Set it to null."));
  return saved;
}

json Bert(const Inputs& inputs) {
  Config& config = inputs.config;
  return {
      {"normalizer",
       {{"type", "BertNormalizer"},
        {"clean_text", true},
        {"handle_chinese_chars", config.Get("tokenize_chinese_chars", true)},
        {"strip_accents", config.Get("strip_accents", json())},
        {"lowercase", config.Get("do_lower_case", true)}}},
      {"pre_tokenizer", {{"type", "BertPreTokenizer"}}},
      {"post_processor", BertTemplate(TokenOf(inputs, "cls_token"), TokenOf(inputs, "sep_token"))},
      {"model",
       {{"type", "WordPiece"},
        {"unk_token", TokenOf(inputs, "unk_token")[0]},
        {"continuing_subword_prefix", "##"},
        {"max_input_chars_per_word", 100}}}};
}

json Mpnet(const Inputs& inputs) {
  json parts = Bert(inputs);
  parts["post_processor"] = RobertaProcessing(inputs, true, false);
  return parts;
}

json Roberta(const Inputs& inputs) {
  const bool add_prefix_space = inputs.config.Get("add_prefix_space", false);
  return {{"pre_tokenizer", ByteLevel(add_prefix_space, true)},
          {"post_processor",
           RobertaProcessing(inputs, inputs.config.Get("trim_offsets", true), add_prefix_space)},
          {"model", {{"type", "BPE"}}}};
}

// That of a tokenizer.json, or else the one that the settings ask for.
json SavedOrPlainProcessor(const Inputs& inputs) {
  if (inputs.vocabulary.is_tokenizer_json())
    return inputs.vocabulary.parts().value("post_processor", json());
  const auto around = [&inputs](const char* text) {
    const auto wants = [&inputs](const char* role) {
      return inputs.config.Get(absl::StrCat("add_", role), false) &&
             inputs.tokens.by_role.contains(role);
    };
    std::vector<json> pieces = {text};
    if (wants("bos_token")) pieces.insert(pieces.begin(), TokenOf(inputs, "bos_token"));
    if (wants("eos_token")) pieces.push_back(TokenOf(inputs, "eos_token"));
    return pieces;
  };
  return around("A").size() == 1 ? json() : Template(around("A"), around("B"), 1);
}

json Gpt2(const Inputs& inputs) {
  return {{"pre_tokenizer", ByteLevel(inputs.config.Get("add_prefix_space", false), true)},
          {"post_processor", SavedOrPlainProcessor(inputs)},
          {"model", {{"type", "BPE"}}}};
}

json Qwen(const Inputs& inputs) {
  const json split = {{"type", "Split"},
                      {"behavior", "Isolated"},
                      {"invert", false},
                      {"pattern",
                       {{"Regex", R"((?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N})"
                                  R"(| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+)"}}}};
  return {{"normalizer", {{"type", "NFC"}}},
          {"pre_tokenizer",
           Splitters({split, ByteLevel(inputs.config.Get("add_prefix_space", false), false)})},
          {"post_processor", SavedOrPlainProcessor(inputs)},
          {"model", {{"type", "BPE"}}}};
}

json XlmRoberta(const Inputs& inputs) {
  const json opening = TokenOf(inputs, "bos_token");
  const json closing = TokenOf(inputs, "eos_token");
  const bool add_prefix_space = inputs.config.Flag("add_prefix_space", true);
  return {{"normalizer", CharacterMap(inputs.vocabulary)},
          {"pre_tokenizer", Splitters({{{"type", "WhitespaceSplit"}},
                                       Metaspace(add_prefix_space ? "always" : "never")})},
          {"post_processor", Template({opening, "A", closing}, {closing, "B", closing}, 0)},
          {"model", Unigram(3)}};
}

json Camembert(const Inputs& inputs) {
  json parts = XlmRoberta(inputs);
  parts["model"] = Unigram(inputs.vocabulary.FindId(TokenOf(inputs, "unk_token")[0]).value_or(0));
  return parts;
}

json Deberta(const Inputs& inputs) {
  Config& config = inputs.config;
  const auto squeeze = [](const char* pattern) {
    return json{{"type", "Replace"}, {"pattern", {{"Regex", pattern}}}, {"content", " "}};
  };
  const json strip = {{"type", "Strip"}, {"strip_left", false}, {"strip_right", true}};
  const json map = CharacterMap(inputs.vocabulary);
  json steps = map.is_null() ? json{squeeze(R"(\s{2,}|[\n\r\t])"), {{"type", "NFC"}}, strip}
                             : json{map, strip, squeeze(" {2,}")};
  if (config.Get("do_lower_case", false)) steps.insert(steps.begin(), json{{"type", "Lowercase"}});

  std::vector<json> splits;
  if (config.Get("split_by_punct", false))
    splits.push_back({{"type", "Punctuation"}, {"behavior", "Isolated"}});
  splits.push_back(Metaspace(config.Flag("add_prefix_space", true) ? "always" : "first"));

  const Vocabulary& vocabulary = inputs.vocabulary;
  const std::string unknown = TokenOf(inputs, "unk_token")[0];
  const int unknown_id = vocabulary.HasNoScore(unknown) ? vocabulary.FindId(unknown).value_or(0)
                         : vocabulary.is_tokenizer_json()
                             ? config.Get("unk_id", 1)
                             : vocabulary.parts()["model"].value("unk_id", 0);
  return {
      {"normalizer", {{"type", "Sequence"}, {"normalizers", steps}}},
      {"pre_tokenizer", Splitters(splits)},
      {"post_processor", BertTemplate(TokenOf(inputs, "cls_token"), TokenOf(inputs, "sep_token"))},
      {"model", Unigram(unknown_id)}};
}

json T5Parts(const Inputs& inputs) {
  const json closing = {"</s>", TokenOf(inputs, "eos_token")[1]};
  json model = Unigram(2);
  if (const json& saved = inputs.vocabulary.parts()["model"]; saved.contains(kAppendedPieces))
    model[kAppendedPieces] = saved[kAppendedPieces];
  return {{"normalizer", CharacterMap(inputs.vocabulary)},
          {"pre_tokenizer", Splitters({{{"type", "WhitespaceSplit"}}, Metaspace("always")})},
          {"post_processor", Template({"A", closing}, {"B", closing}, 0)},
          {"model", model}};
}

json ClipParts(const Inputs& inputs) {
  const json steps = {{{"type", "NFC"}},
                      {{"type", "Replace"}, {"pattern", {{"Regex", R"(\s+)"}}}, {"content", " "}},
                      {{"type", "Lowercase"}}};
  const json words = {{"Regex", R"(<\|startoftext\|>|<\|endoftext\|>|'s|'t|'re|'ve|'m|'ll|'d)"
                                R"(|[\p{L}]+|[\p{N}]|[^\s\p{L}\p{N}]+)"}};
  return {{"normalizer", {{"type", "Sequence"}, {"normalizers", steps}}},
          {"pre_tokenizer",
           Splitters({SplitAt(words, "Removed", /*invert=*/true), ByteLevel(false, true)})},
          {"post_processor",
           {{"type", "RobertaProcessing"},
            {"cls", TokenOf(inputs, "bos_token")},
            {"sep", TokenOf(inputs, "eos_token")},
            {"trim_offsets", false},
            {"add_prefix_space", false}}},
          {"model",
           {{"type", "BPE"},
            {"unk_token", TokenOf(inputs, "unk_token")[0]},
            {"end_of_word_suffix", "</w>"}}}};
}

json LlamaParts(const Inputs& inputs) {
  Config& config = inputs.config;
  const char* with_space = config.Flag("legacy", false) ? "always" : "first";
  return {{"pre_tokenizer",
           Metaspace(config.Get("add_prefix_space", true) ? with_space : "never", /*split=*/false)},
          {"post_processor", SavedOrPlainProcessor(inputs)},
          {"model", {{"type", "BPE"}, {"fuse_unk", true}, {"byte_fallback", true}}}};
}

json GemmaParts(const Inputs& inputs) {
  const json space = {{"String", " "}};
  return {{"normalizer", {{"type", "Replace"}, {"pattern", space}, {"content", "\u2581"}}},
          {"pre_tokenizer", SplitAt(space, "MergedWithPrevious")},
          {"post_processor", SavedOrPlainProcessor(inputs)},
          {"model",
           {{"type", "BPE"},
            {"unk_token", TokenOf(inputs, "unk_token")[0]},
            {"fuse_unk", true},
            {"byte_fallback", true}}}};
}

// It finds every token of its vocabulary wherever it stands, as added tokens are found. Each run
// of other characters, up to a space, is one unknown token.
json EsmParts(const Inputs& inputs) {
  Config& config = inputs.config;
  config.Require("split_special_tokens", false);
  AddedTokens tokens = inputs.tokens;
  for (const auto& [content, id] : inputs.vocabulary.ids()) {
    if (!std::ranges::all_of(content, absl::ascii_isgraph)) {
      config.Fail(absl::UnimplementedError(
          "its vocab.txt has a token with a space, or with other than ASCII."));
    }
    if (tokens.Find(content) == nullptr) tokens.Set({.content = content, .special = false});
  }
  json added = tokens.ToJson();
  for (json& token : added) {
    if (token["single_word"] == true)
      config.Refuse("single_word", "is set for a token, and EsmTokenizer has its own rule for it");
    token["normalized"] = token["lstrip"] = token["rstrip"] = false;
  }
  const json opening = TokenOf(inputs, "cls_token");
  const json closing = TokenOf(inputs, "eos_token");
  // Python counts four control characters among the spaces.
  return {{"added_tokens", added},
          {"pre_tokenizer", SplitAt({{"Regex", R"([\s\x1c-\x1f]+)"}}, "Removed")},
          {"post_processor", Template({opening, "A", closing}, {"B", closing}, 0)},
          {"model", {{"type", "WordLevel"}, {"unk_token", TokenOf(inputs, "unk_token")[0]}}}};
}

constexpr std::string_view kBertTokens = R"({"unk_token": "[UNK]", "sep_token": "[SEP]",
    "pad_token": "[PAD]", "cls_token": "[CLS]", "mask_token": "[MASK]"})";
constexpr std::string_view kRobertaTokens = R"({"bos_token": "<s>", "eos_token": "</s>",
    "unk_token": "<unk>", "sep_token": "</s>", "pad_token": "<pad>", "cls_token": "<s>",
    "mask_token": "<mask>"})";

constexpr std::array kClasses = {
    TokenizerClass{.names = "TokenizersBackend PreTrainedTokenizer PythonBackend",
                   .build = Generic},
    TokenizerClass{
        .names = "BertTokenizer ElectraTokenizer MobileBertTokenizer SqueezeBertTokenizer",
        .model = "WordPiece",
        .vocabulary_file = "vocab.txt",
        .default_tokens = kBertTokens,
        .build = Bert,
        .gives_type_ids = true},
    TokenizerClass{.names = "DistilBertTokenizer",
                   .model = "WordPiece",
                   .vocabulary_file = "vocab.txt",
                   .default_tokens = kBertTokens,
                   .build = Bert},
    TokenizerClass{.names = "MPNetTokenizer",
                   .model = "WordPiece",
                   .vocabulary_file = "vocab.txt",
                   .default_tokens = R"({"bos_token": "<s>", "eos_token": "</s>",
                       "unk_token": "[UNK]", "sep_token": "</s>", "pad_token": "<pad>",
                       "cls_token": "<s>", "mask_token": "<mask>"})",
                   .build = Mpnet,
                   .strips_before_mask = true},
    TokenizerClass{.names = "RobertaTokenizer BartTokenizer LongformerTokenizer",
                   .model = "BPE",
                   .vocabulary_file = "vocab.json",
                   .default_tokens = kRobertaTokens,
                   .build = Roberta},
    TokenizerClass{.names = "GPT2Tokenizer",
                   .model = "BPE",
                   .vocabulary_file = "vocab.json",
                   .default_tokens = R"({"bos_token": "<|endoftext|>",
                       "eos_token": "<|endoftext|>", "unk_token": "<|endoftext|>"})",
                   .build = Gpt2},
    TokenizerClass{.names = "Qwen2Tokenizer",
                   .model = "BPE",
                   .vocabulary_file = "vocab.json",
                   .default_tokens = R"({"eos_token": "<|endoftext|>",
                       "unk_token": "<|endoftext|>", "pad_token": "<|endoftext|>"})",
                   .build = Qwen,
                   .resets_special_tokens = true},
    TokenizerClass{.names = "XLMRobertaTokenizer",
                   .model = "Unigram",
                   .default_tokens = kRobertaTokens,
                   .build = XlmRoberta},
    TokenizerClass{.names = "CamembertTokenizer",
                   .model = "Unigram",
                   .default_tokens = R"({"bos_token": "<s>", "eos_token": "</s>",
                       "unk_token": "<unk>", "sep_token": "</s>", "pad_token": "<pad>",
                       "cls_token": "<s>", "mask_token": "<mask>",
                       "additional": ["<s>NOTUSED", "</s>NOTUSED", "<unk>NOTUSED"]})",
                   .build = Camembert,
                   .strips_before_mask = true},
    TokenizerClass{.names = "DebertaV2Tokenizer",
                   .model = "Unigram",
                   .vocabulary_file = "spm.model",
                   .default_tokens = R"({"bos_token": "[CLS]", "eos_token": "[SEP]",
                       "unk_token": "[UNK]", "sep_token": "[SEP]", "pad_token": "[PAD]",
                       "cls_token": "[CLS]", "mask_token": "[MASK]"})",
                   .build = Deberta,
                   .gives_type_ids = true},
    TokenizerClass{.names = "T5Tokenizer",
                   .model = "Unigram",
                   .vocabulary_file = "spiece.model",
                   .default_tokens = R"({"eos_token": "</s>", "unk_token": "<unk>",
                       "pad_token": "<pad>"})",
                   .build = T5Parts,
                   .has_sentinels = true},
    TokenizerClass{.names = "CLIPTokenizer",
                   .model = "BPE",
                   .vocabulary_file = "vocab.json",
                   .default_tokens = R"({"bos_token": "<|startoftext|>",
                       "eos_token": "<|endoftext|>", "unk_token": "<|endoftext|>",
                       "pad_token": "<|endoftext|>"})",
                   .build = ClipParts},
    TokenizerClass{.names = "LlamaTokenizer",
                   .model = "BPE",
                   .default_tokens = R"({"bos_token": "<s>", "eos_token": "</s>",
                       "unk_token": "<unk>"})",
                   .build = LlamaParts,
                   .pads_left = true,
                   .takes_saved_pad_token = true},
    TokenizerClass{.names = "GemmaTokenizer",
                   .model = "BPE",
                   .default_tokens = R"({"bos_token": "<bos>", "eos_token": "<eos>",
                       "unk_token": "<unk>", "pad_token": "<pad>", "mask_token": "<mask>"})",
                   .build = GemmaParts,
                   .pads_left = true},
    TokenizerClass{.names = "EsmTokenizer",
                   .model = "WordPiece",
                   .vocabulary_file = "vocab.txt",
                   .default_tokens = R"({"eos_token": "<eos>", "unk_token": "<unk>",
                       "pad_token": "<pad>", "cls_token": "<cls>", "mask_token": "<mask>"})",
                   .build = EsmParts,
                   .is_slow = true},
};

json CanonicalStep(json step) {
  if (!step.is_object()) return step;
  const std::string type = step.value("type", "");
  for (const char* list : {"normalizers", "pretokenizers"}) {
    if (!step.contains(list)) continue;
    for (json& each : step[list]) each = CanonicalStep(std::move(each));
    if (step[list].size() == 1) return step[list][0];
  }
  if (type == "BertProcessing") return BertTemplate(step.at("cls"), step.at("sep"));
  if (type == "Metaspace") {
    step.emplace("prepend_scheme", step.value("add_prefix_space", true) ? "always" : "never");
    step.emplace("split", true);
    step.erase("add_prefix_space");
    step.erase("str_rep");
  }
  if (type == "ByteLevel") {
    step.emplace("use_regex", true);
    step.erase("trim_offsets");  // Only a post-processor trims, and no class builds such a one.
  }
  return step;
}

}  // namespace

const TokenizerClass* FindTokenizerClass(std::string_view name) {
  const auto* found = std::ranges::find_if(kClasses, [name](const TokenizerClass& kind) {
    const std::vector<std::string_view> names = absl::StrSplit(kind.names, ' ');
    return std::ranges::count(names, absl::StripSuffix(name, "Fast")) > 0;
  });
  return found == kClasses.end() ? nullptr : found;
}

std::vector<std::string> ListSentinels(Config& config) {
  constexpr int kMost = 100'000;
  const int count = config.Get("extra_ids", 100);
  if (count > kMost) config.Reject("extra_ids", "is out of range");
  std::vector<std::string> sentinels(std::clamp(count, 0, kMost));
  for (int number = 0; std::string& each : sentinels)
    each = absl::StrCat("<extra_id_", number++, ">");
  return sentinels;
}

json BuildTokenizer(const TokenizerClass& kind, const Inputs& inputs) {
  json parts = kind.build(inputs);
  if (!kind.is_slow) parts["added_tokens"] = inputs.tokens.ToJson();
  return parts;
}

json Canonical(const json& tokenizer) {
  json canonical = {{"added_tokens", json::object()}};
  for (const char* part : {"normalizer", "pre_tokenizer", "post_processor"})
    canonical[part] = CanonicalStep(tokenizer.value(part, json()));
  for (const auto& [option, value] : tokenizer.at("model").items()) {
    const bool is_unset =
        value.is_string() ? value.get<std::string>().empty() : value.is_null() || value == false;
    if (!is_unset) canonical["model"][option] = value;
  }
  for (const json& token : tokenizer.value("added_tokens", json()))
    canonical["added_tokens"][token.at("content").get<std::string>()] = token;
  return canonical;
}

}  // namespace embank
