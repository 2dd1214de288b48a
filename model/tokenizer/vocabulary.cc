#include "model/tokenizer/vocabulary.h"

#include <google/protobuf/unknown_field_set.h>

#include <bit>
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

constexpr size_t kMaxFileBytes = size_t{256} << 20;

absl::StatusOr<std::vector<std::string>> SplitLines(std::string_view file) {
  EMBANK_RETURN_IF_ERROR(CheckUtf8(file));
  const std::string_view text = absl::StripSuffix(absl::StripPrefix(file, "\xEF\xBB\xBF"), "\n");
  std::vector<std::string> lines = absl::StrSplit(text, '\n');
  for (std::string& line : lines) absl::StripTrailingAsciiWhitespace(&line);
  return lines;
}

absl::StatusOr<json> FromWordPieces(std::string_view file) {
  EMBANK_ASSIGN_OR_RETURN(const std::vector<std::string> lines, SplitLines(file));
  json tokenizer = {{"model", {{"type", "WordPiece"}}}};
  json& ids = tokenizer["model"]["vocab"];
  for (int id = 0; const std::string& token : lines) ids[token] = id++;
  return tokenizer;
}

absl::StatusOr<json> FromBytePairs(std::string_view file, const fs::path& merges_path) {
  EMBANK_ASSIGN_OR_RETURN(json ids, ParseJson(file));
  EMBANK_ASSIGN_OR_RETURN(const std::string merges_file, ReadFile(merges_path, kMaxFileBytes));
  EMBANK_ASSIGN_OR_RETURN(std::vector<std::string> merges,
                          Within("merges.txt", SplitLines(merges_file)));
  std::erase_if(
      merges, [](const std::string& line) { return line.empty() || line.starts_with("#version"); });
  return json{{"model", {{"type", "BPE"}, {"vocab", std::move(ids)}, {"merges", merges}}}};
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

absl::StatusOr<json> FromSentencePiece(std::string_view file) {
  // The numbers of sentencepiece_model.proto.
  enum { kPieces = 1, kNormalizer = 3, kCharacterMap = 2 };
  enum { kText = 1, kScore = 2, kType = 3, kUnknownType = 2, kControlType = 3 };
  const Message model(file);
  if (!model.is_valid()) return Invalid("it is not a SentencePiece model.");
  json tokenizer = {{"model", {{"type", "Unigram"}}}};
  json& pieces = tokenizer["model"]["vocab"] = json::array();
  for (const std::string_view bytes : model.Repeated(kPieces)) {
    const Message piece(bytes);
    const std::string text(piece.Bytes(kText));
    EMBANK_RETURN_IF_ERROR(CheckUtf8(text));
    if (piece.Integer(kType) == kUnknownType) tokenizer["model"]["unk_id"] = pieces.size();
    if (piece.Integer(kType) == kControlType) tokenizer[kControlPieces].push_back(text);
    pieces.push_back({text, piece.Float(kScore)});
  }
  const std::string map =
      absl::Base64Escape(Message(model.Bytes(kNormalizer)).Bytes(kCharacterMap));
  if (!map.empty())
    tokenizer["normalizer"] = {{"type", "Precompiled"}, {"precompiled_charsmap", map}};
  return tokenizer;
}

absl::StatusOr<json> Convert(std::string_view file, const TokenizerSpec& spec) {
  if (!spec.merges.empty()) return FromBytePairs(file, spec.merges);
  if (spec.file.extension() == ".txt") return FromWordPieces(file);
  if (spec.file.extension() == ".model") return FromSentencePiece(file);
  return ParseJson(file);
}

absl::StatusOr<json> ReadAsJson(const TokenizerSpec& spec) {
  EMBANK_ASSIGN_OR_RETURN(const std::string file, ReadFile(spec.file, kMaxFileBytes));
  EMBANK_ASSIGN_OR_RETURN(json tokenizer, Within(spec.file.string(), Convert(file, spec)));
  if (!tokenizer.contains("/model/vocab"_json_pointer))
    return Invalid(spec.file.string(), " has no vocabulary.");
  return tokenizer;
}

}  // namespace

absl::StatusOr<Vocabulary> Vocabulary::Read(const TokenizerSpec& spec) {
  Vocabulary vocabulary;
  EMBANK_ASSIGN_OR_RETURN(vocabulary.parts_, ReadAsJson(spec));
  vocabulary.is_tokenizer_json_ = spec.file.filename() == "tokenizer.json";
  json& model = vocabulary.parts_["model"];
  const json& tokens = model["vocab"];
  vocabulary.ids_.reserve(tokens.size());
  try {
    for (const auto& entry : tokens.items()) {
      const json& value = entry.value();
      if (tokens.is_object()) {
        vocabulary.ids_[entry.key()] = value;
      } else {
        vocabulary.ids_[value.at(0).get<std::string>()] = vocabulary.size_;
        if (value.at(1) == 0) vocabulary.without_score_.insert(value[0].get<std::string>());
      }
      ++vocabulary.size_;
    }
  } catch (const json::exception& error) {
    return Invalid(spec.file.string(), " is not a vocabulary: ", error.what());
  }
  // Early files leave the type to be told from the contents.
  model.emplace("type", tokens.is_array()          ? "Unigram"
                        : model.contains("merges") ? "BPE"
                                                   : "WordPiece");
  model.erase("vocab");
  model.erase("merges");
  return vocabulary;
}

void Vocabulary::Append(const std::vector<std::string>& pieces) {
  for (const std::string& piece : pieces) {
    ids_[piece] = size_++;
    without_score_.insert(piece);
    parts_["model"][kAppendedPieces].push_back(piece);
  }
}

std::optional<int> Vocabulary::FindId(const std::string& token) const {
  const auto found = ids_.find(token);
  return found == ids_.end() ? std::nullopt : std::optional(found->second);
}

absl::StatusOr<std::string> TokenizerJson(const TokenizerSpec& spec) {
  if (spec.changes.empty()) return ReadFile(spec.file, kMaxFileBytes);
  EMBANK_ASSIGN_OR_RETURN(json saved, ReadAsJson(spec));
  EMBANK_ASSIGN_OR_RETURN(json tokenizer, ParseJson(spec.changes));
  for (const char* large : {"vocab", "merges"}) {
    if (saved["model"].contains(large))
      tokenizer["model"][large] = std::move(saved["model"][large]);
  }
  json& model = tokenizer["model"];
  for (const json& piece : model.value(kAppendedPieces, json()))
    model["vocab"].push_back(json::array({piece, 0.0}));
  model.erase(kAppendedPieces);
  return tokenizer.dump();
}

}  // namespace embank
