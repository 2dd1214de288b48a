#include "storage/rocks/files/names.h"

#include <algorithm>
#include <array>
#include <system_error>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "base/status.h"

namespace embank {
namespace {

struct Pattern {
  FileKind kind;
  std::string_view prefix;
  std::string_view suffix;
};

constexpr auto kPatterns = std::to_array<Pattern>({{FileKind::kTable, "", ".sst"},
                                                   {FileKind::kBlob, "", ".blob"},
                                                   {FileKind::kLog, "", ".log"},
                                                   {FileKind::kManifest, "MANIFEST-", ""},
                                                   {FileKind::kOptions, "OPTIONS-", ""}});

}  // namespace

std::optional<DatabaseFile> ParseFileName(std::string_view name) {
  for (const Pattern& pattern : kPatterns) {
    std::string_view digits = name;
    uint64_t number = 0;
    if (absl::ConsumePrefix(&digits, pattern.prefix) &&
        absl::ConsumeSuffix(&digits, pattern.suffix) &&
        std::ranges::all_of(digits, absl::ascii_isdigit) && absl::SimpleAtoi(digits, &number))
      return DatabaseFile{.kind = pattern.kind, .number = number, .name = std::string(name)};
  }
  return std::nullopt;
}

std::string FileName(FileKind kind, uint64_t number) {
  const Pattern& pattern = *std::ranges::find(kPatterns, kind, &Pattern::kind);
  return absl::StrCat(pattern.prefix, absl::Dec(number, absl::kZeroPad6), pattern.suffix);
}

absl::StatusOr<std::vector<DatabaseFile>> ListDatabaseFiles(const fs::path& folder) {
  std::vector<DatabaseFile> files;
  std::error_code error;
  for (fs::directory_iterator it(folder, error); !error && it != fs::directory_iterator();
       it.increment(error)) {
    std::optional<DatabaseFile> file = ParseFileName(it->path().filename().string());
    std::error_code is_gone;
    if (file) file->bytes = it->file_size(is_gone);
    if (file && !is_gone) files.push_back(*std::move(file));
  }
  if (error == std::errc::too_many_files_open) return OutOfDescriptors();
  if (error && error != std::errc::no_such_file_or_directory)
    return absl::ErrnoToStatus(error.value(), absl::StrCat("cannot read ", folder.string()));
  std::ranges::sort(files, {}, &DatabaseFile::number);
  return files;
}

std::optional<Key> ViewOfFamily(std::string_view name) {
  return KeyFromHex(name.substr(0, name.find_last_not_of(kRebuiltMark) + 1));
}

}  // namespace embank
