// SHA-256, and the keys of views and inputs that docs/internals.md defines with it.

#pragma once

#include <array>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "base/input.h"
#include "base/model.h"
#include "base/view.h"

struct evp_md_ctx_st;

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

  std::unique_ptr<evp_md_ctx_st, void (*)(evp_md_ctx_st*)> context_;
};

std::string Hex(std::span<const char> bytes);

using Key = std::array<char, 16>;

inline std::string_view Bytes(const Key& key) { return {key.data(), key.size()}; }

std::optional<Key> KeyFromHex(std::string_view hex);

Key InputKey(const Input& input);
// The same for a text, without a copy of it.
Key TextKey(const std::string& text);

struct ViewId {
  Key hash;
  std::string canonical_text;

  std::string Hex() const;
};

ViewId IdentifyView(const View& view, const ModelDescription& model, int revision);

// Names one entry in a store.
struct EntryKey {
  Key view;
  Key input;

  std::string_view Bytes() const { return {reinterpret_cast<const char*>(this), sizeof(*this)}; }

  bool operator==(const EntryKey&) const = default;

  template <typename H>
  friend H AbslHashValue(H hash, const EntryKey& key) {
    return H::combine(std::move(hash), key.Bytes());
  }
};
static_assert(sizeof(EntryKey) == 2 * sizeof(Key));

}  // namespace embank
