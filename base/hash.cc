#include "base/hash.h"

#include <openssl/evp.h>

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <functional>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "base/text.h"

namespace embank {
namespace {

Key Hash(std::string_view bytes) {
  thread_local Sha256 hasher;
  Key key;
  std::copy_n(hasher.Add(bytes).Finish().begin(), key.size(), key.begin());
  return key;
}

void AppendField(std::string& message, std::string_view field) {
  const auto size = static_cast<uint32_t>(field.size());
  message.append(reinterpret_cast<const char*>(&size), sizeof(size)).append(field);
}

void AppendForm(std::string& message, const std::string& text) {
  AppendField(message, "text");
  AppendField(message, text);
}

void AppendForm(std::string& message, const Words& words) {
  AppendField(message, "words");
  for (const std::string& word : words) AppendField(message, word);
}

void AppendForm(std::string& message, const WordsInContext& sentence) {
  AppendField(message, "context");
  for (const Words* words : {&sentence.left, &sentence.words, &sentence.right}) {
    AppendField(message, absl::StrCat(words->size()));
    for (const std::string& word : *words) AppendField(message, word);
  }
}

void AppendForm(std::string& message, const TextPair& pair) {
  AppendField(message, "pair");
  AppendField(message, pair.first);
  AppendField(message, pair.second);
}

void AppendForm(std::string& message, const TokenIds& tokens) {
  const auto bytes = [](const std::vector<int64_t>& ids) {
    return std::string_view(reinterpret_cast<const char*>(ids.data()),
                            ids.size() * sizeof(int64_t));
  };
  AppendField(message, "ids");
  AppendField(message, bytes(tokens.ids));
  if (std::ranges::any_of(tokens.type_ids, std::identity()))
    AppendField(message, bytes(tokens.type_ids));
}

}  // namespace

Sha256::Sha256() : context_(EVP_MD_CTX_new(), EVP_MD_CTX_free) { Start(); }

void Sha256::Start() {
  // Looking the algorithm up costs more than hashing a sentence, so do it once.
  static const EVP_MD* const kAlgorithm = EVP_MD_fetch(nullptr, "SHA256", nullptr);
  // Without a working hash, all keys would collide.
  if (EVP_DigestInit_ex2(context_.get(), kAlgorithm, nullptr) != 1) std::abort();
}

Sha256& Sha256::Add(std::string_view bytes) {
  EVP_DigestUpdate(context_.get(), bytes.data(), bytes.size());
  return *this;
}

Sha256::Digest Sha256::Finish() {
  Digest digest;
  EVP_DigestFinal_ex(context_.get(), reinterpret_cast<unsigned char*>(digest.data()), nullptr);
  Start();
  return digest;
}

std::string Hex(std::span<const char> bytes) {
  return absl::BytesToHexString({bytes.data(), bytes.size()});
}

std::optional<Key> KeyFromHex(std::string_view hex) {
  Key key;
  std::string bytes;
  if (!IsLowerHex(hex, 2 * key.size()) || !absl::HexStringToBytes(hex, &bytes)) return std::nullopt;
  bytes.copy(key.data(), key.size());
  return key;
}

Key InputKey(const Input& input) {
  thread_local std::string message;
  message.clear();
  std::visit([](const auto& form) { AppendForm(message, form); }, input);
  return Hash(message);
}

Key TextKey(const std::string& text) {
  thread_local std::string message;
  message.clear();
  AppendForm(message, text);
  return Hash(message);
}

std::string ViewId::Hex() const { return embank::Hex(hash); }

ViewId IdentifyView(const View& view, const ModelDescription& model, int revision) {
  std::string text = CanonicalText(view, model, revision);
  return {.hash = Hash(text), .canonical_text = std::move(text)};
}

}  // namespace embank
