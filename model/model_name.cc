#include "model/model_name.h"

#include <algorithm>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "base/text.h"

namespace embank {
namespace {

bool IsHubWord(std::string_view word) {
  return !word.empty() && word.front() != '.' && std::ranges::all_of(word, [](char c) {
    return absl::ascii_isalnum(c) || c == '-' || c == '_' || c == '.' || c == '+';
  });
}

}  // namespace

PinnedName SplitFingerprint(std::string_view text) {
  const size_t at = text.rfind('@');
  if (at == std::string_view::npos || !IsLowerHex(text.substr(at + 1), 64))
    return {.name = std::string(text)};
  return {.name = std::string(text.substr(0, at)), .fingerprint = std::string(text.substr(at + 1))};
}

bool HubName::IsValid() const {
  const std::vector<std::string_view> words = absl::StrSplit(repository, '/');
  const std::vector<std::string_view> revision_words = absl::StrSplit(revision, '/');
  return words.size() <= 2 && std::ranges::all_of(words, IsHubWord) &&
         std::ranges::all_of(revision_words, IsHubWord);
}

std::pair<std::string, std::string> SplitAlias(const std::string& text,
                                               const fs::path& working_directory) {
  const size_t equals = text.find('=');
  if (text.starts_with(kPythonScheme) || equals == 0 || equals == std::string::npos ||
      text.find('/') < equals || IsDirectory(working_directory / text)) {
    return {"", text};
  }
  return {text.substr(0, equals), text.substr(equals + 1)};
}

HubName SplitRevision(std::string_view name) {
  const size_t at = name.find('@');
  if (at == std::string_view::npos) return {.repository = std::string(name)};
  return {.repository = std::string(name.substr(0, at)),
          .revision = std::string(name.substr(at + 1))};
}

bool IsContainedPath(std::string_view path) {
  const std::vector<std::string_view> parts = absl::StrSplit(path, '/');
  return !path.starts_with('/') && std::ranges::count(parts, "..") == 0 &&
         std::ranges::none_of(path, absl::ascii_iscntrl);
}

}  // namespace embank
