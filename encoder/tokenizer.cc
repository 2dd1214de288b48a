#include "encoder/tokenizer.h"

#include <optional>
#include <string>

#include "absl/strings/ascii.h"
#include "base/file.h"
#include "base/status.h"

namespace embank {
namespace {

EmbankStr Str(std::string_view text) { return {text.data(), text.size()}; }

int8_t Flag(std::optional<bool> flag) { return flag ? static_cast<int8_t>(*flag) : int8_t{-1}; }

absl::Status TakeError(std::string_view context, char* error) {
  absl::Status status = Invalid(context, ": ", error);
  embank_error_free(error);
  return status;
}

}  // namespace

absl::StatusOr<Tokenizer> Tokenizer::Load(const TokenizerSpec& spec) {
  EMBANK_ASSIGN_OR_RETURN(const std::string json, ReadFile(spec.file, size_t{256} << 20));
  const auto bert = spec.bert_normalizer.value_or(TokenizerSpec::BertNormalizer{});
  const EmbankTokenizerOverrides overrides{
      .rebuild_bert_normalizer = spec.bert_normalizer.has_value(),
      .bert_lowercase = bert.lowercase,
      .bert_split_chinese = bert.split_chinese,
      .bert_strip_accents = Flag(bert.strip_accents),
      .add_prefix_space = Flag(spec.add_prefix_space),
      .lowercase_first = spec.lowercase_first};
  char* error = nullptr;
  EmbankTokenizer* handle = embank_tokenizer_new(Str(json), overrides, &error);
  if (handle == nullptr) return TakeError(spec.file.string(), error);
  return Tokenizer(handle);
}

absl::StatusOr<std::vector<Token>> Tokenizer::Encode(const Input& input,
                                                     std::string_view prompt) const {
  char* error = nullptr;
  EmbankEncoding* encoding = nullptr;
  if (const auto* words = std::get_if<Words>(&input)) {
    std::vector<EmbankStr> parts;
    if (!prompt.empty()) parts.push_back(Str(absl::StripTrailingAsciiWhitespace(prompt)));
    for (const std::string& word : *words) parts.push_back(Str(word));
    encoding = embank_encode_words(handle_.get(), parts.data(), parts.size(), &error);
  } else {
    encoding = embank_encode_text(handle_.get(),
                                  Str(absl::StrCat(prompt, std::get<std::string>(input))), &error);
  }
  if (encoding == nullptr) return TakeError("the tokenizer failed", error);
  size_t count = 0;
  const Token* first = embank_encoding_tokens(encoding, &count);
  std::vector<Token> tokens(first, first + count);
  embank_encoding_free(encoding);
  return tokens;
}

}  // namespace embank
