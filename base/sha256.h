#pragma once

#include <openssl/evp.h>

#include <array>
#include <memory>
#include <span>
#include <string>
#include <string_view>

namespace embank {

class Sha256 {
 public:
  using Digest = std::array<char, 32>;

  Sha256();

  Sha256& Add(std::string_view bytes);
  // Returns the digest of what was added, and starts again.
  Digest Finish();

 private:
  void Start();

  std::unique_ptr<EVP_MD_CTX, decltype(&EVP_MD_CTX_free)> context_;
};

std::string Hex(std::span<const char> bytes);

}  // namespace embank
