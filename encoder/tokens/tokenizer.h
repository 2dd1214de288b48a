#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "base/input.h"
#include "encoder/tokens/ffi/tokenizers_ffi.h"
#include "model/spec/model_spec.h"

namespace embank {

using Token = EmbankToken;

// An input's tokens, apart from the special ones around them.
struct Tokenized {
  std::vector<Token> opening;
  std::vector<Token> content;  // With a pair's separators, and with any context.
  std::vector<Token> closing;

  size_t FrameSize() const { return opening.size() + closing.size(); }
  size_t size() const { return FrameSize() + content.size(); }
};

// Hugging Face's tokenizer, without padding or truncation. Thread-safe.
class Tokenizer {
 public:
  static absl::StatusOr<Tokenizer> Load(const TokenizerSpec& spec);

  // `prompt` goes before a text, or before a list as one more word. Words are numbered from the
  // first of the left context. Words and offsets don't count the prompt.
  absl::StatusOr<Tokenized> Encode(const Input& input, std::string_view prompt = "") const;

 private:
  explicit Tokenizer(EmbankTokenizer* handle) : handle_(handle, embank_tokenizer_free) {}

  absl::StatusOr<std::vector<Token>> EncodeWords(const Input& input, std::string_view prompt) const;
  absl::StatusOr<std::vector<Token>> EncodeText(const Input& input, std::string_view prompt) const;
  Tokenized Adopt(const TokenIds& given) const;

  std::unique_ptr<EmbankTokenizer, decltype(&embank_tokenizer_free)> handle_;
  Tokenized frame_;  // The special tokens around any input.
  bool gives_type_ids_ = true;
  bool spaces_words_ = false;
};

}  // namespace embank
