#include "encoder/tokenizer_json.h"

#include <google/protobuf/unknown_field_set.h>

#include <bit>
#include <map>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/json.h"
#include "base/status.h"
#include "base/text.h"

namespace embank {
namespace {

using nlohmann::json;
using enum TokenizerFamily;

constexpr size_t kMaxFileBytes = size_t{256} << 20;

// A tokenizer.json in the making.
struct Draft {
  json tokenizer;
  std::map<std::string, int64_t> ids;
  int64_t size = 0;
  std::vector<AddedToken> added_tokens;
};

absl::StatusOr<std::vector<std::string>> ReadLines(const fs::path& path) {
  EMBANK_ASSIGN_OR_RETURN(const std::string file, ReadFile(path, kMaxFileBytes));
  EMBANK_RETURN_IF_ERROR(Within(path.filename().string(), CheckUtf8(file)));
  const std::string_view text = absl::StripSuffix(absl::StripPrefix(file, "\xEF\xBB\xBF"), "\n");
  std::vector<std::string> lines = absl::StrSplit(text, '\n');
  for (std::string& line : lines) absl::StripTrailingAsciiWhitespace(&line);
  return lines;
}

absl::Status AddWordPiece(const fs::path& path, const BareVocabulary& bare, Draft& draft) {
  EMBANK_ASSIGN_OR_RETURN(const std::vector<std::string> lines, ReadLines(path));
  for (const std::string& token : lines) draft.ids[token] = draft.size++;
  // Tokenizer::Load sets the normalizer's options.
  draft.tokenizer = json::parse(R"({
    "normalizer": {"type": "BertNormalizer", "clean_text": true, "handle_chinese_chars": true, "lowercase": true},
    "pre_tokenizer": {"type": "BertPreTokenizer"},
    "model": {"type": "WordPiece", "continuing_subword_prefix": "##", "max_input_chars_per_word": 100}
  })");
  draft.tokenizer["model"].update({{"unk_token", bare.unknown_token}, {"vocab", draft.ids}});
  return absl::OkStatus();
}

absl::Status AddBytePairs(const fs::path& path, const BareVocabulary& bare, Draft& draft) {
  EMBANK_ASSIGN_OR_RETURN(const json vocabulary, ReadJson(path));
  draft.ids = vocabulary.get<std::map<std::string, int64_t>>();
  draft.size = std::ssize(draft.ids);
  EMBANK_ASSIGN_OR_RETURN(std::vector<std::string> merges, ReadLines(bare.merges));
  std::erase_if(
      merges, [](const std::string& line) { return line.empty() || line.starts_with("#version"); });
  draft.tokenizer["model"] = {{"type", "BPE"}, {"vocab", vocabulary}, {"merges", merges}};

  const json bytes = {{"type", "ByteLevel"},
                      {"add_prefix_space", false},
                      {"trim_offsets", false},
                      {"use_regex", bare.family == kRoberta}};
  draft.tokenizer["pre_tokenizer"] = bytes;
  if (bare.family == kRoberta) return absl::OkStatus();
  const json split = {{"type", "Split"},
                      {"behavior", "Isolated"},
                      {"invert", false},
                      {"pattern",
                       {{"Regex", R"((?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N})"
                                  R"(| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+)"}}}};
  draft.tokenizer["normalizer"] = {{"type", "NFC"}};
  draft.tokenizer["pre_tokenizer"] = {{"type", "Sequence"}, {"pretokenizers", {split, bytes}}};
  return absl::OkStatus();
}

// A protobuf message without its schema. A field that is absent or of another type reads as 0.
class Message {
 public:
  explicit Message(std::string_view bytes) : is_valid_(fields_.ParseFromString(bytes)) {}

  bool is_valid() const { return is_valid_; }

  std::vector<std::string_view> Repeated(int number) const {
    std::vector<std::string_view> values;
    ForEach(number, Field::TYPE_LENGTH_DELIMITED,
            [&](const Field& f) { values.push_back(f.length_delimited()); });
    return values;
  }

  std::string_view Bytes(int number) const {
    const std::vector<std::string_view> values = Repeated(number);
    return values.empty() ? "" : values.back();
  }

  uint64_t Integer(int number) const {
    uint64_t value = 0;
    ForEach(number, Field::TYPE_VARINT, [&](const Field& f) { value = f.varint(); });
    return value;
  }

  float Float(int number) const {
    float value = 0;
    ForEach(number, Field::TYPE_FIXED32,
            [&](const Field& f) { value = std::bit_cast<float>(f.fixed32()); });
    return value;
  }

 private:
  using Field = google::protobuf::UnknownField;

  template <typename Visit>
  void ForEach(int number, Field::Type type, const Visit& visit) const {
    for (int i = 0; i < fields_.field_count(); ++i) {
      if (fields_.field(i).number() == number && fields_.field(i).type() == type)
        visit(fields_.field(i));
    }
  }

  google::protobuf::UnknownFieldSet fields_;
  bool is_valid_;
};

absl::Status AddSentencePiece(const fs::path& path, const BareVocabulary& bare, Draft& draft) {
  // The numbers of sentencepiece_model.proto.
  enum { kPieces = 1, kNormalizer = 3, kCharacterMap = 2 };
  enum { kText = 1, kScore = 2, kType = 3, kUnknownType = 2, kControlType = 3 };
  EMBANK_ASSIGN_OR_RETURN(const std::string file, ReadFile(path, kMaxFileBytes));
  const Message model(file);
  if (!model.is_valid()) return Invalid("it is not a SentencePiece model.");
  json& unigram = draft.tokenizer["model"] = {{"type", "Unigram"}};
  for (const std::string_view bytes : model.Repeated(kPieces)) {
    const Message piece(bytes);
    const std::string text(piece.Bytes(kText));
    if (piece.Integer(kType) == kUnknownType) unigram["unk_id"] = draft.size;
    if (piece.Integer(kType) == kControlType) draft.added_tokens.push_back({.content = text});
    unigram["vocab"].push_back({text, piece.Float(kScore)});
    draft.ids[text] = draft.size++;
  }

  const auto squeeze = [](const char* pattern) {
    return json{{"type", "Replace"}, {"pattern", {{"Regex", pattern}}}, {"content", " "}};
  };
  const json strip = {{"type", "Strip"}, {"strip_left", false}, {"strip_right", true}};
  const std::string map =
      absl::Base64Escape(Message(model.Bytes(kNormalizer)).Bytes(kCharacterMap));
  json steps =
      map.empty()
          ? json{squeeze(R"(\s{2,}|[\n\r\t])"), {{"type", "NFC"}}, strip}
          : json{{{"type", "Precompiled"}, {"precompiled_charsmap", map}}, strip, squeeze(" {2,}")};
  if (bare.lowercase) steps.insert(steps.begin(), json{{"type", "Lowercase"}});
  draft.tokenizer["normalizer"] = {{"type", "Sequence"}, {"normalizers", steps}};

  json splits = json::array();
  if (bare.split_punctuation) splits.push_back({{"type", "Punctuation"}, {"behavior", "Isolated"}});
  splits.push_back(
      {{"type", "Metaspace"}, {"replacement", "\u2581"}, {"prepend_scheme", "always"}});
  draft.tokenizer["pre_tokenizer"] = {{"type", "Sequence"}, {"pretokenizers", splits}};
  return absl::OkStatus();
}

void AddSpecialTokens(const BareVocabulary& bare, Draft& draft) {
  json& added = draft.tokenizer["added_tokens"] = json::array();
  for (const AddedToken& token : draft.added_tokens) {
    if (draft.ids.try_emplace(token.content, draft.size).second) ++draft.size;
    added.push_back({{"id", draft.ids[token.content]},
                     {"content", token.content},
                     {"single_word", token.single_word},
                     {"lstrip", token.lstrip},
                     {"rstrip", token.rstrip},
                     {"normalized", token.normalized},
                     {"special", token.special}});
  }
  if (bare.family == kQwen) return;
  const bool has_type_ids = bare.family == kBert || bare.family == kDeberta;
  json& processor = draft.tokenizer["post_processor"] = {
      {"type", has_type_ids ? "BertProcessing" : "RobertaProcessing"},
      {"cls", {bare.opening_token, draft.ids[bare.opening_token]}},
      {"sep", {bare.closing_token, draft.ids[bare.closing_token]}}};
  if (!has_type_ids) processor.update({{"trim_offsets", true}, {"add_prefix_space", false}});
}

absl::StatusOr<std::string> Compose(const fs::path& path, const BareVocabulary& bare) {
  const auto add_model = bare.family == kDeberta ? AddSentencePiece
                         : bare.merges.empty()   ? AddWordPiece
                                                 : AddBytePairs;
  try {
    Draft draft{.added_tokens = bare.added_tokens};
    EMBANK_RETURN_IF_ERROR(add_model(path, bare, draft));
    AddSpecialTokens(bare, draft);
    return draft.tokenizer.dump();
  } catch (const json::exception& error) {
    return Invalid("it is not a vocabulary: ", error.what());
  }
}

}  // namespace

absl::StatusOr<std::string> TokenizerJson(const TokenizerSpec& spec) {
  if (!spec.bare) return ReadFile(spec.file, kMaxFileBytes);
  return Within(spec.file.string(), Compose(spec.file, *spec.bare));
}

}  // namespace embank
