#include "storage/format/keys.h"

#include <algorithm>
#include <cstdint>
#include <functional>

#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/sha256.h"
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

std::string ViewId::Hex() const { return embank::Hex(hash); }

// An option that is added later must write no line at the value that keeps today's vectors.
ViewId IdentifyView(const View& view, const ModelDescription& model, int revision) {
  std::string text = "embank-view 1\n";
  const auto line = [&text](std::string_view name, const auto& value) {
    absl::StrAppend(&text, name, "=", value, "\n");
  };
  const auto append_name = [](std::string* out, Pool pool) { out->append(Name(pool)); };

  line("model", model.fingerprint);
  line("worker", model.worker);
  line("architecture", model.architecture);
  line("revision", revision);
  line("level", Name(view.format.level));
  line("layers", absl::StrJoin(view.layers, ","));
  if (view.layers.size() > 1) line("combine", Name(view.combine));
  if (!view.pools.empty()) line("pool", absl::StrJoin(view.pools, ",", append_name));
  if (view.head) line("head", "yes");
  line("normalize", Name(view.normalize));
  if (!view.prompt.empty()) line("prompt", absl::StrCat(view.prompt.size(), ":", view.prompt));
  line("width", view.format.width);
  line("max_tokens", view.max_tokens);
  line("overflow", Name(view.overflow));
  line("dtype", Name(view.format.dtype));
  line("precision", Name(view.precision));
  if (view.stride != view.DefaultStride()) line("stride", view.stride);
  if (view.context > 0) line("context", view.fill_context ? "fill" : absl::StrCat(view.context));
  if (view.special_tokens) line("special_tokens", "yes");
  if (view.task) line("task", Name(*view.task));
  return {.hash = Hash(text), .canonical_text = std::move(text)};
}

ViewLines ParseCanonicalText(std::string_view text) {
  const auto take = [&text](size_t count) {
    std::string taken(text.substr(0, count));
    text.remove_prefix(std::min(taken.size() + 1, text.size()));
    return taken;
  };
  ViewLines lines;
  for (take(text.find('\n')); !text.empty();) {
    std::string name = take(text.find('='));
    size_t length = 0;
    if (name != "prompt" || !absl::SimpleAtoi(take(text.find(':')), &length))
      length = text.find('\n');
    lines.emplace_back(std::move(name), take(length));
  }
  return lines;
}

std::string ValueOf(const ViewLines& lines, std::string_view name) {
  const auto found = std::ranges::find(lines, name, &ViewLines::value_type::first);
  return found == lines.end() ? "" : found->second;
}

}  // namespace embank
