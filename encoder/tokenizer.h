#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "base/input.h"
#include "base/model_spec.h"
#include "encoder/tokenizers_ffi/tokenizers_ffi.h"

namespace embank {

using Token = EmbankToken;

// Hugging Face's tokenizer, without padding or truncation. Thread-safe.
class Tokenizer {
 public:
  static absl::StatusOr<Tokenizer> Load(const TokenizerSpec& spec);

  // With the model's special tokens. `prompt` goes before a text, or before a list as one more
  // word.
  absl::StatusOr<std::vector<Token>> Encode(const Input& input, std::string_view prompt = "") const;

 private:
  explicit Tokenizer(EmbankTokenizer* handle) : handle_(handle, embank_tokenizer_free) {}

  std::unique_ptr<EmbankTokenizer, decltype(&embank_tokenizer_free)> handle_;
};

}  // namespace embank
