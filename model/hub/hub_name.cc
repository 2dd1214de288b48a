#include "model/hub/hub_name.h"

#include <algorithm>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"

namespace embank {
namespace {

bool IsHubWord(std::string_view word) {
  return !word.empty() && word.front() != '.' && std::ranges::all_of(word, [](char c) {
    return absl::ascii_isalnum(c) || c == '-' || c == '_' || c == '.' || c == '+';
  });
}

}  // namespace

bool HubName::IsValid() const {
  const std::vector<std::string_view> words = absl::StrSplit(repository, '/');
  const std::vector<std::string_view> revision_words = absl::StrSplit(revision, '/');
  return words.size() <= 2 && std::ranges::all_of(words, IsHubWord) &&
         std::ranges::all_of(revision_words, IsHubWord) &&
         (subfolder.empty() || IsHubWord(subfolder));
}

std::string HubName::At(std::string_view other_revision) const {
  return absl::StrCat(repository, subfolder.empty() ? "" : "/", subfolder, "@", other_revision);
}

HubName SplitRevision(std::string_view name) {
  const size_t at = name.find('@');
  HubName parts{.repository = std::string(name.substr(0, at))};
  if (at != std::string_view::npos) parts.revision = name.substr(at + 1);
  if (std::ranges::count(parts.repository, '/') == 2 && !parts.repository.ends_with('/')) {
    const size_t slash = parts.repository.rfind('/');
    parts.subfolder = parts.repository.substr(slash + 1);
    parts.repository.resize(slash);
  }
  return parts;
}

}  // namespace embank
