#include "base/model.h"

#include "base/system/file.h"
#include "base/text.h"

namespace embank {

PinnedName SplitFingerprint(std::string_view text) {
  const size_t at = text.rfind('@');
  if (at == std::string_view::npos || !IsLowerHex(text.substr(at + 1), 64))
    return {.name = std::string(text)};
  return {.name = std::string(text.substr(0, at)), .fingerprint = std::string(text.substr(at + 1))};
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

std::string NameIn(const std::string& view_name) {
  const std::string name = SplitFingerprint(view_name).name;
  return IsFolderSource(name) || IsPythonSource(name) ? name : name.substr(0, name.find('='));
}

}  // namespace embank
