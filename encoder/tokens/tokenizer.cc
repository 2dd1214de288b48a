#include "encoder/tokens/tokenizer.h"

#include <algorithm>
#include <span>
#include <string>

#include "absl/strings/ascii.h"
#include "base/status.h"
#include "model/tokenizer/vocabulary.h"

namespace embank {
namespace {

EmbankStr Str(std::string_view text) { return {text.data(), text.size()}; }

absl::Status TakeError(std::string_view context, char* error) {
  absl::Status status = Invalid(context, ": ", error);
  embank_error_free(error);
  return status;
}

absl::StatusOr<std::vector<Token>> TakeTokens(EmbankEncoding* encoding, char* const& error) {
  if (encoding == nullptr) return TakeError("the tokenizer failed", error);
  size_t count = 0;
  const Token* first = embank_encoding_tokens(encoding, &count);
  std::vector<Token> tokens(first, first + count);
  embank_encoding_free(encoding);
  return tokens;
}

Tokenized Split(const std::vector<Token>& tokens, size_t opening, size_t closing) {
  const auto begin = tokens.begin() + static_cast<ptrdiff_t>(std::min(opening, tokens.size()));
  const auto end = tokens.end() - std::min<ptrdiff_t>(closing, tokens.end() - begin);
  return {
      .opening = {tokens.begin(), begin}, .content = {begin, end}, .closing = {end, tokens.end()}};
}

}  // namespace

absl::StatusOr<Tokenizer> Tokenizer::Load(const TokenizerSpec& spec) {
  EMBANK_ASSIGN_OR_RETURN(const std::string json, TokenizerJson(spec));
  char* error = nullptr;
  EmbankTokenizer* handle = embank_tokenizer_new(Str(json), spec.split_special_tokens, &error);
  if (handle == nullptr) return TakeError(spec.file.string(), error);
  Tokenizer tokenizer(handle);
  tokenizer.gives_type_ids_ = spec.gives_type_ids;
  tokenizer.spaces_words_ = spec.spaces_words;

  EMBANK_ASSIGN_OR_RETURN(const std::vector<Token> probe,
                          Within(spec.file.string(), tokenizer.EncodeText("a", "")));
  const auto is_text = [](const Token& token) { return token.text >= 0; };
  tokenizer.frame_ = Split(probe, std::ranges::find_if(probe, is_text) - probe.begin(),
                           std::find_if(probe.rbegin(), probe.rend(), is_text) - probe.rbegin());
  return tokenizer;
}

absl::StatusOr<Tokenized> Tokenizer::Encode(const Input& input, std::string_view prompt) const {
  if (const auto* given = std::get_if<TokenIds>(&input)) return Adopt(*given);
  EMBANK_ASSIGN_OR_RETURN(const std::vector<Token> tokens, OwnWords(input) != nullptr
                                                               ? EncodeWords(input, prompt)
                                                               : EncodeText(input, prompt));
  return Split(tokens, frame_.opening.size(), frame_.closing.size());
}

absl::StatusOr<std::vector<Token>> Tokenizer::EncodeWords(const Input& input,
                                                          std::string_view prompt) const {
  std::vector<EmbankStr> parts;
  const auto add = [&parts](const Words& words) {
    for (const std::string& word : words) parts.push_back(Str(word));
  };
  const auto* sentence = std::get_if<WordsInContext>(&input);
  if (!prompt.empty()) parts.push_back(Str(absl::StripTrailingAsciiWhitespace(prompt)));
  if (sentence != nullptr) add(sentence->left);
  add(*OwnWords(input));
  if (sentence != nullptr) add(sentence->right);
  std::vector<std::string> spaced(spaces_words_ ? parts.size() : 0);
  for (size_t i = 0; i < spaced.size(); ++i) {
    if (parts[i].size > 0)
      parts[i] = Str(spaced[i] = " " + std::string(parts[i].data, parts[i].size));
  }

  char* error = nullptr;
  EMBANK_ASSIGN_OR_RETURN(
      std::vector<Token> tokens,
      TakeTokens(embank_encode_words(handle_.get(), parts.data(), parts.size(), &error), error));
  for (Token& token : tokens) {
    if (!spaces_words_ || token.word < 0) continue;
    token.begin = std::max(token.begin - 1, 0);
    token.end = std::max(token.end - 1, 1);
  }
  if (prompt.empty()) return tokens;
  for (Token& token : tokens) {
    if (token.word == 0) token.begin = token.end = 0;
    token.word = std::max(token.word - 1, -1);
  }
  return tokens;
}

absl::StatusOr<std::vector<Token>> Tokenizer::EncodeText(const Input& input,
                                                         std::string_view prompt) const {
  const auto* pair = std::get_if<TextPair>(&input);
  const std::string first =
      absl::StrCat(prompt, pair != nullptr ? pair->first : std::get<std::string>(input));
  char* error = nullptr;
  EMBANK_ASSIGN_OR_RETURN(
      std::vector<Token> tokens,
      TakeTokens(pair != nullptr
                     ? embank_encode_pair(handle_.get(), Str(first), Str(pair->second), &error)
                     : embank_encode_text(handle_.get(), Str(first), &error),
                 error));
  const auto code_points = static_cast<int32_t>(
      std::ranges::count_if(prompt, [](char byte) { return (byte & 0xC0) != 0x80; }));
  for (Token& token : tokens) {
    if (!gives_type_ids_) token.type_id = 0;
    if (token.text != 0) continue;
    token.begin = std::max(token.begin - code_points, 0);
    token.end = std::max(token.end - code_points, 0);
  }
  return tokens;
}

// Ids that start and end as this tokenizer's do are cut and windowed as its own would be.
Tokenized Tokenizer::Adopt(const TokenIds& given) const {
  std::vector<Token> tokens;
  tokens.reserve(given.ids.size());
  for (size_t i = 0; i < given.ids.size(); ++i) {
    tokens.push_back(
        {.id = static_cast<int32_t>(given.ids[i]),
         .type_id = given.type_ids.empty() ? 0 : static_cast<int32_t>(given.type_ids[i]),
         .text = -1,
         .word = -1});
  }
  Tokenized framed = Split(tokens, frame_.opening.size(), frame_.closing.size());
  const auto count_if_same = [](std::span<const Token> found, std::span<const Token> frame) {
    return std::ranges::equal(found, frame, {}, &Token::id, &Token::id) ? frame.size() : 0;
  };
  framed = Split(tokens, count_if_same(framed.opening, frame_.opening),
                 count_if_same(framed.closing, frame_.closing));
  for (int32_t word = 0; Token& token : framed.content) {
    token.text = 0;
    token.word = word++;
  }
  return framed;
}

}  // namespace embank
