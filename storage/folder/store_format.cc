#include "storage/folder/store_format.h"

#include <sys/stat.h>

#include <algorithm>
#include <string>
#include <system_error>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "base/status.h"
#include "storage/folder/held_folder.h"
#include "storage/folder/store_owner.h"
#include "storage/format/catalog_copy.h"
#include "storage/rocks/files/names.h"
#include "storage/rocks/files/state_file.h"

namespace embank {
namespace {

constexpr int kFormatVersion = 1;
constexpr std::string_view kFormatPrefix = "embank store format ";

// Whether there is something to lose, and a sign that it is embank's.
bool HasContentsOfAStore(const fs::path& path) {
  const fs::path database = path / kDatabaseFolder;
  if (!IsFile(path / kLockFile) && !IsFile(database / StateFile::kName)) return false;
  const auto files = ListDatabaseFiles(database);
  return IsFile(path / kCatalogCopyFile) ||
         (files.ok() && std::ranges::any_of(*files, &DatabaseFile::MayHoldRecords));
}

// So that the advice can be pasted into a shell.
std::string ShellWord(const std::string& text) {
  const bool is_plain = std::ranges::all_of(text, [](char c) {
    return absl::ascii_isalnum(c) || std::string_view("/._-").find(c) != std::string_view::npos;
  });
  return is_plain ? text : absl::StrCat("'", absl::StrReplaceAll(text, {{"'", "'\\''"}}), "'");
}

}  // namespace

absl::Status CheckFormat(const fs::path& path) {
  // First, because another process may be making the store, and it writes FORMAT before these.
  const bool has_contents = HasContentsOfAStore(path);
  const absl::StatusOr<std::string> contents = ReadFile(path / kFormatFile, 1 << 16);
  if (absl::IsNotFound(contents.status()) || IsFile(path)) {
    return has_contents
               ? NeedsRepair(path, "its FORMAT file is missing")
               : absl::NotFoundError(absl::StrCat("there is no store at ", path.string(), "."));
  }
  EMBANK_RETURN_IF_ERROR(contents.status());
  std::string_view text = *contents;
  int version = 0;
  if (!absl::ConsumePrefix(&text, kFormatPrefix) || !absl::SimpleAtoi(text, &version) ||
      version < 1) {
    if (has_contents) return NeedsRepair(path, "its FORMAT file is not embank's");
    return absl::FailedPreconditionError(
        absl::StrCat(path.string(), " is not an embank store: its FORMAT file is not embank's."));
  }
  if (version == kFormatVersion) return absl::OkStatus();
  return absl::FailedPreconditionError(absl::StrCat(
      path.string(), " is a store of format ", version,
      ", and embank " EMBANK_VERSION " reads format ", kFormatVersion, ". Upgrade embank."));
}

absl::Status CheckIsEmpty(const fs::path& path) {
  std::error_code error;
  bool has_own_files = false;
  bool has_other_files = false;
  for (fs::directory_iterator it(path, error); !error && it != fs::directory_iterator();
       it.increment(error)) {
    const std::string name = it->path().filename();
    if (name == "lost+found" || Claim::IsFileName(name)) continue;
    const bool is_own =
        name == kLockFile || name == kDatabaseFolder || name.starts_with(kFormatFile);
    (is_own ? has_own_files : has_other_files) = true;
  }
  if (error) return absl::ErrnoToStatus(error.value(), absl::StrCat("cannot read ", path.string()));
  // The lock file is the first that a store gets.
  if (!has_other_files && (!has_own_files || IsFile(path / kLockFile))) return absl::OkStatus();
  return absl::FailedPreconditionError(absl::StrCat(
      path.string(), " is not an embank store, and is not empty. Name a new or empty folder."));
}

absl::Status WriteFormat(const fs::path& path) {
  chmod(path.c_str(), S_IRWXU);
  EMBANK_RETURN_IF_ERROR(
      ReplaceFile(path / kFormatFile, absl::StrCat(kFormatPrefix, kFormatVersion, "\n")));
  return SyncFolder(path);
}

fs::path NewSetAsideFolder(const fs::path& store) {
  for (int number = 1;; ++number) {
    fs::path folder = fs::path("set-aside") / absl::StrCat(number);
    if (!IsDirectory(store / folder)) return folder;
  }
}

absl::Status NeedsRepair(const fs::path& path, std::string_view cause) {
  return absl::DataLossError(absl::StrCat(
      "the store ", path.string(), " is damaged, and was left as it is: ", cause,
      ". To bring its entries back, run `embank repair --store ", ShellWord(path), "`."));
}

}  // namespace embank
