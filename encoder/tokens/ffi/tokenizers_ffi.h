// The C ABI of src/lib.rs. No panic crosses it.
//
// A function that fails returns null and sets `*error` to a message, which the caller passes to
// embank_error_free. A tokenizer may be used from many threads at once.

#pragma once

#include <cstddef>
#include <cstdint>

extern "C" {

struct EmbankTokenizer;
struct EmbankEncoding;

struct EmbankStr {
  const char* data;
  size_t size;
};

struct EmbankToken {
  int32_t id;
  int32_t type_id;
  int32_t text;  // 0, or 1 in a pair's second. This and the next are -1 if the tokenizer added it.
  int32_t word;
  int32_t begin;  // Code points, within the text or the word.
  int32_t end;

  bool operator==(const EmbankToken&) const = default;
};

// Padding and truncation saved in `json` are ignored.
EmbankTokenizer* embank_tokenizer_new(EmbankStr json, bool split_special_tokens, char** error);
void embank_tokenizer_free(EmbankTokenizer* tokenizer);

EmbankEncoding* embank_encode_text(const EmbankTokenizer* tokenizer, EmbankStr text, char** error);
EmbankEncoding* embank_encode_pair(const EmbankTokenizer* tokenizer, EmbankStr first,
                                   EmbankStr second, char** error);
// Under byte-level BPE, each word gets a prefix space.
EmbankEncoding* embank_encode_words(const EmbankTokenizer* tokenizer, const EmbankStr* words,
                                    size_t count, char** error);
// The result lives as long as `encoding`.
const EmbankToken* embank_encoding_tokens(const EmbankEncoding* encoding, size_t* count);
void embank_encoding_free(EmbankEncoding* encoding);

void embank_error_free(char* error);

}  // extern "C"
