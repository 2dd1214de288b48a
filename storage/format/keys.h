// The identities of views and entries, as docs/internals.md defines them.

#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/input.h"
#include "base/model_description.h"
#include "base/view.h"

namespace embank {

using Key = std::array<char, 16>;

inline std::string_view Bytes(const Key& key) { return {key.data(), key.size()}; }

std::optional<Key> KeyFromHex(std::string_view hex);

Key InputKey(const Input& input);

struct ViewId {
  Key hash;
  std::string canonical_text;

  std::string Hex() const;
};

// `revision` is that of the model's architecture.
ViewId IdentifyView(const View& view, const ModelDescription& model, int revision);

// The names and values of a canonical text, in order.
using ViewLines = std::vector<std::pair<std::string, std::string>>;
ViewLines ParseCanonicalText(std::string_view text);
// Empty if there is no such line.
std::string ValueOf(const ViewLines& lines, std::string_view name);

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
