#include "storage/datasets/entry_import.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <map>
#include <system_error>

#include "base/bytes.h"
#include "base/status.h"
#include "base/system/log.h"
#include "storage/datasets/entry_removal.h"
#include "storage/datasets/view_inputs.h"
#include "storage/format/record.h"
#include "storage/store_state.h"

namespace embank {
namespace {

constexpr std::string_view kJournalEnding = ".undo";

std::vector<fs::path> Journals(const fs::path& folder) {
  std::vector<fs::path> journals;
  std::error_code error;
  for (fs::directory_iterator it(folder, error), end; !error && it != end; it.increment(error)) {
    if (it->path().extension() == kJournalEnding) journals.push_back(it->path());
  }
  return journals;
}

// It is then named after a data set's file that is there.
bool IsComplete(const fs::path& journal) { return IsFile(journal.parent_path() / journal.stem()); }

absl::Status Undo(Store::State& state, const fs::path& journal) {
  std::map<Key, std::vector<Key>> by_view;
  {
    EMBANK_ASSIGN_OR_RETURN(const std::string bytes, ReadFile(journal, SIZE_MAX - 1));
    for (ByteReader rest(bytes); rest.rest().size() >= sizeof(EntryKey);) {
      const auto key = rest.TakeNumber<EntryKey>();
      by_view[key.view].push_back(key.input);
    }
  }
  for (auto& [view, keys] : by_view) {
    std::ranges::sort(keys, kKeyOrder);
    keys.erase(std::ranges::unique(keys).begin(), keys.end());
    EMBANK_RETURN_IF_ERROR(DeleteEntries(state, view, keys, nullptr).status());
    ReclaimSpace(state, view, nullptr).IgnoreError();
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::unique_ptr<EntryImport>> EntryImport::Start(Store& store,
                                                                const Store::ShouldStop& stop) {
  EMBANK_ASSIGN_OR_RETURN(std::shared_ptr<void> turn, store.state().AwaitTurnToImport(stop));
  return std::unique_ptr<EntryImport>(new EntryImport(store, std::move(turn)));
}

absl::Status EntryImport::UndoUnfinished(Store::State& state) {
  if (!state.own->folder().HoldsItsFiles()) return absl::OkStatus();
  for (const fs::path& journal : Journals(state.own_datasets.path())) {
    if (!IsComplete(journal)) {
      EMBANK_RETURN_IF_ERROR(Within("cannot take out the entries of an unfinished import yet",
                                    WithRealPaths(Undo(state, journal))));
    }
    unlink(journal.c_str());
    SyncFolder(journal.parent_path()).IgnoreError();
  }
  return absl::OkStatus();
}

bool EntryImport::IsUnfinishedIn(const DatasetFolder& folder) {
  return !std::ranges::all_of(Journals(folder.path()), IsComplete);
}

EntryImport::~EntryImport() {
  if (const absl::Status status = UndoUnfinished(state_); !status.ok())
    LogWarning(status.message());
}

absl::StatusOr<EntryImport::Record> EntryImport::MakeRecord(const ViewId& view, const Key& input,
                                                            const Entry& entry) {
  if (!entry.IsWellFormed()) return Invalid("its arrays do not fit its number of rows.");
  if (!entry.IsFinite())
    return Invalid("a value is NaN, infinite, or past the range of ", Name(entry.format.dtype),
                   ".");
  return Record{input, EncodeRecord({view.hash, input}, entry)};
}

absl::Status EntryImport::Note(std::string_view keys) {
  EMBANK_RETURN_IF_ERROR(state_.own->CheckRoom());
  if (!journal_.valid()) {
    const fs::path& folder = state_.own_datasets.path();
    EMBANK_RETURN_IF_ERROR(CreateDirectories(folder));
    journal_path_ = folder / absl::StrCat("import", kJournalEnding);
    EMBANK_ASSIGN_OR_RETURN(journal_, OpenFile(journal_path_, O_WRONLY | O_CREAT | O_EXCL));
    EMBANK_RETURN_IF_ERROR(SyncFolder(folder));
    EMBANK_RETURN_IF_ERROR(SyncFolder(folder.parent_path()));
  }
  EMBANK_RETURN_IF_ERROR(WriteAll(journal_.get(), keys));
  return fdatasync(journal_.get()) == 0 ? absl::OkStatus() : ErrnoError("cannot write");
}

absl::Status EntryImport::CheckRoomToUndo(const ViewId& view, std::span<const Record> records) {
  // Twice, for the keys that are not in tables yet.
  int64_t bytes = BytesToDelete(*state_.own, view.hash, 2 * (counts_.added + std::ssize(records)));
  for (const Record& record : records) bytes += std::ssize(record.bytes);
  if (state_.own->space().FreeAfterFlush() < bytes) EMBANK_RETURN_IF_ERROR(state_.own->Flush());
  if (state_.own->space().FreeAfterFlush() >= bytes) return absl::OkStatus();
  return absl::ResourceExhaustedError("the store's disk has no room for these entries.");
}

absl::Status EntryImport::Add(const ViewId& view, std::span<const Record> records) {
  std::string absent;
  for (const Record& record : records) {
    // A damaged entry that is replaced stays, so that undoing removes only what was not there.
    const absl::Status found = store_.Find(view, record.input).status();
    if (IsBusy(found)) return found;
    if (absl::IsNotFound(found)) absent += EntryKey{view.hash, record.input}.Bytes();
  }
  const std::string_view context = "cannot write to the store";
  if (!absent.empty()) EMBANK_RETURN_IF_ERROR(Within(context, CheckRoomToUndo(view, records)));
  if (!absent.empty()) EMBANK_RETURN_IF_ERROR(Within(context, WithRealPaths(Note(absent))));
  for (const auto& [input, bytes] : records) {
    EMBANK_ASSIGN_OR_RETURN(const RecordPtr earlier,
                            Within(context, state_.PutIfAbsent(view, input, bytes)));
    CountMerged({view.hash, input}, earlier, bytes, counts_);
  }
  return absl::OkStatus();
}

absl::StatusOr<DatasetPtr> EntryImport::Commit(DatasetDraft* draft) {
  EMBANK_RETURN_IF_ERROR(store_.Sync());
  // The data set's file then completes both, in one step.
  const auto tie_journal_to = [this](const fs::path& file) {
    if (!journal_.valid()) return absl::OkStatus();
    const fs::path tied = absl::StrCat(file.string(), kJournalEnding);
    if (rename(journal_path_.c_str(), tied.c_str()) != 0)
      return ErrnoError("cannot write " + tied.string());
    journal_path_ = tied;
    return SyncFolder(tied.parent_path());
  };
  DatasetPtr dataset;
  if (draft != nullptr) {
    EMBANK_ASSIGN_OR_RETURN(dataset, draft->Publish(tie_journal_to));
  }
  if (!journal_.valid()) return dataset;
  if (unlink(journal_path_.c_str()) != 0)
    return WithRealPaths(ErrnoError("cannot remove " + journal_path_.string()));
  EMBANK_RETURN_IF_ERROR(WithRealPaths(SyncFolder(journal_path_.parent_path())));
  return dataset;
}

}  // namespace embank
