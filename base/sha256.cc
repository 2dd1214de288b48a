#include "base/sha256.h"

#include <cstdlib>

#include "absl/strings/escaping.h"

namespace embank {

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

}  // namespace embank
