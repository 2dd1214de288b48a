#include "storage/rocks/files/state_file.h"

#include <fcntl.h>
#include <rocksdb/db.h>
#include <unistd.h>

#include <string>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/status.h"
#include "storage/folder/held_folder.h"
#include "storage/format/checksum.h"

namespace embank {
namespace {

// Always of one length.
std::string Serialize(const DatabaseState& state) {
  const std::string text = absl::StrFormat("%-6s %020d %020d", state.is_open ? "open" : "closed",
                                           state.manifest.number, state.manifest.bytes);
  return absl::StrFormat("%s %016x\n", text, Xxh3(text.data(), text.size(), 0));
}

bool Overwrite(const Fd& file, const DatabaseState& state) {
  const std::string text = Serialize(state);
  return pwrite(file.get(), text.data(), text.size(), 0) == std::ssize(text);
}

}  // namespace

std::optional<DatabaseState> StateFile::Read(const fs::path& folder) {
  const std::string text = ReadFile(folder / kName, 1 << 10).value_or("");
  const std::vector<std::string> words = absl::StrSplit(text, ' ', absl::SkipEmpty());
  if (words.size() != 4) return std::nullopt;
  DatabaseState state{.is_open = words[0] == "open"};
  if (absl::SimpleAtoi(words[1], &state.manifest.number) &&
      absl::SimpleAtoi(words[2], &state.manifest.bytes) && Serialize(state) == text)
    return state;
  return std::nullopt;
}

absl::Status StateFile::Replace(const fs::path& folder, const DatabaseState& state) {
  EMBANK_RETURN_IF_ERROR(ReplaceFile(folder / kName, Serialize(state)));
  return SyncFolder(folder);
}

absl::Status StateFile::MarkOpen(const fs::path& folder) {
  const absl::MutexLock lock(mutex_);
  state_ = {.manifest = Read(folder).value_or(DatabaseState{}).manifest, .is_open = true};
  // A new file, since a copy of the store may share the old one.
  EMBANK_RETURN_IF_ERROR(Replace(folder, state_));
  EMBANK_ASSIGN_OR_RETURN(file_, OpenFile(folder / kName, O_WRONLY));
  return absl::OkStatus();
}

void StateFile::NoteManifestOf(rocksdb::DB& rocks) {
  std::vector<std::string> names;
  ManifestPosition synced;
  if (!rocks.GetLiveFiles(names, &synced.bytes, /*flush_memtable=*/false).ok()) return;
  for (const std::string& name : names) {
    const std::optional<DatabaseFile> file = ParseFileName(absl::StripPrefix(name, "/"));
    if (file && file->kind == FileKind::kManifest) synced.number = file->number;
  }
  const absl::MutexLock lock(mutex_);
  if (synced <= state_.manifest) return;
  state_.manifest = synced;
  Overwrite(file_, state_);
}

void StateFile::MarkClosed() {
  const absl::MutexLock lock(mutex_);
  state_.is_open = false;
  Overwrite(file_, state_);
}

}  // namespace embank
