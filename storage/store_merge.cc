// Store::Merge and MergeDataset. Records are copied as they are, so they keep what only a newer
// version can read.

#include <utility>

#include "base/status.h"
#include "base/text.h"
#include "storage/datasets/datasets.h"
#include "storage/datasets/entry_import.h"
#include "storage/datasets/view_inputs.h"
#include "storage/format/record.h"
#include "storage/mending.h"
#include "storage/store_state.h"

namespace embank {
namespace {

constexpr size_t kSourceCacheBytes = 256 << 20;

// What it was computed in does not count, nor does a section that only one of them has.
bool HaveEqualValues(const EntryKey& key, std::string_view one, std::string_view other) {
  if (one == other) return true;
  const absl::StatusOr<Entry> first = DecodeRecord(key, one, nullptr);
  const absl::StatusOr<Entry> second = DecodeRecord(key, other, nullptr);
  return first.ok() && second.ok() && first->columns == second->columns;
}

class Merger {
 public:
  using PutIfAbsent =
      absl::FunctionRef<absl::StatusOr<RecordPtr>(const ViewId&, const Key&, std::string_view)>;

  Merger(const Database& source, const Database& target, PutIfAbsent put,
         const Store::ShouldStop& stop)
      : source_(source), target_(target), put_(put), stop_(stop) {}

  absl::StatusOr<MergeCounts> Run() {
    for (const FamilyPtr& family : source_.Families()) {
      EMBANK_ASSIGN_OR_RETURN(const bool is_whole, AddListed(*family));
      if (is_whole) continue;
      EMBANK_RETURN_IF_ERROR(AddFound(source_.FilesOf(*family->handle)));
      EMBANK_RETURN_IF_ERROR(CountLeftOut(*family));
    }
    EMBANK_RETURN_IF_ERROR(AddFound(source_.folder().inspection().leftovers));
    return counts_;
  }

 private:
  // Returns whether it could read them all.
  absl::StatusOr<bool> AddListed(const Family& family) {
    const ViewId view = source_.IdOf(family.view);
    const absl::Status checked = source_.CheckTables(family);
    if (!absl::IsDataLoss(checked)) EMBANK_RETURN_IF_ERROR(checked);
    const Tables tables = checked.ok() ? Tables::kSound : Tables::kUnchecked;
    bool is_whole = checked.ok();
    const absl::Status status = ForEachKey(source_, family, stop_, [&](const Key& input) {
      EMBANK_ASSIGN_OR_RETURN(const RecordPtr record, ReadListed(source_, family, input, tables));
      is_whole &= record != nullptr;
      if (record == nullptr) return absl::OkStatus();
      const std::string_view theirs = record->ToStringView();
      EMBANK_ASSIGN_OR_RETURN(const RecordPtr ours, put_(view, input, theirs));
      CountMerged({view.hash, input}, ours, theirs, counts_);
      return absl::OkStatus();
    });
    if (!absl::IsDataLoss(status)) EMBANK_RETURN_IF_ERROR(status);
    return is_whole && status.ok();
  }

  // The whole records that damage or a crash keeps the source from giving.
  absl::Status AddFound(const std::vector<DatabaseFile>& files) {
    return ForEachWholeRecord(source_, files, stop_, [this](const FoundRecord& record) {
      EMBANK_ASSIGN_OR_RETURN(const RecordPtr ours,
                              put_(source_.IdOf(record.key.view), record.key.input, record.bytes));
      counts_.added += ours == nullptr ? 1 : 0;
      return absl::OkStatus();
    });
  }

  absl::Status CountLeftOut(const Family& family) {
    const FamilyPtr ours = target_.FindFamily(family.view);
    absl::Status status = ForEachKey(source_, family, stop_, [&](const Key& input) {
      const bool is_merged = ours != nullptr && target_.ReadRecord(*ours, input).ok();
      counts_.damaged += is_merged || source_.ReadRecord(family, input).ok() ? 0 : 1;
      return absl::OkStatus();
    });
    if (!absl::IsDataLoss(status)) return status;
    ++counts_.damaged;
    return absl::OkStatus();
  }

  const Database& source_;
  const Database& target_;
  const PutIfAbsent put_;
  const Store::ShouldStop& stop_;
  MergeCounts counts_;
};

absl::StatusOr<std::unique_ptr<Database>> OpenSource(const fs::path& source) {
  EMBANK_ASSIGN_OR_RETURN(StoreFolder folder, StoreFolder::LockForReading(source));
  if (EntryImport::IsUnfinishedIn(DatasetFolder(folder.held()))) {
    return absl::FailedPreconditionError(absl::StrCat(
        "the store ", source.string(),
        " has an unfinished import. Run `embank verify` on it, which takes that out."));
  }
  return Database::Open(std::move(folder), MakeRocksDbOptions(kSourceCacheBytes));
}

absl::StatusOr<DatasetDraft> CopyDataset(const Dataset& dataset, Store& target,
                                         const Store::ShouldStop& stop) {
  EMBANK_ASSIGN_OR_RETURN(DatasetDraft draft,
                          DatasetDraft::Start(target, dataset.name(), dataset.header()));
  EMBANK_RETURN_IF_ERROR(
      dataset.ForEachRow(stop, [&draft](const DatasetRow& row) { return draft.Add(row); }));
  return draft;
}

absl::Status MergeDatasetFile(const DatasetFile& file, Store& target, const Store::ShouldStop& stop,
                              MergeCounts& counts) {
  EMBANK_ASSIGN_OR_RETURN(const DatasetPtr theirs, file.dataset);
  if (const absl::StatusOr<DatasetPtr> ours = Datasets(target).Find(file.name);
      ours.ok() ? (*ours)->id() != theirs->id() : absl::IsUnimplemented(ours.status())) {
    counts.conflicting_datasets.push_back(file.name);
    return absl::OkStatus();
  }
  EMBANK_ASSIGN_OR_RETURN(DatasetDraft draft, CopyDataset(*theirs, target, stop));
  EMBANK_RETURN_IF_ERROR(draft.Publish().status());
  counts.datasets.push_back(file.name);
  return absl::OkStatus();
}

// `keys` are sorted. Returns how many of their entries are damaged.
absl::StatusOr<int64_t> CopyEntries(const Database& source, const Family& family,
                                    std::span<const Key> keys, EntryImport& import,
                                    const Store::ShouldStop& stop) {
  constexpr size_t kStepBytes = 16 << 20;
  const ViewId view = source.IdOf(family.view);
  const Tables tables = source.CheckTables(family).ok() ? Tables::kSound : Tables::kUnchecked;
  std::vector<EntryImport::Record> step;
  int64_t damaged = 0;
  for (size_t at = 0, bytes = 0; at < keys.size(); ++at) {
    if (at > 0 && keys[at] == keys[at - 1]) continue;
    const absl::StatusOr<RecordPtr> record = source.ReadRecord(family, keys[at], tables);
    damaged += absl::IsDataLoss(record.status()) ? 1 : 0;
    if (absl::IsNotFound(record.status()) || absl::IsDataLoss(record.status())) continue;
    EMBANK_RETURN_IF_ERROR(record.status());
    bytes += step.emplace_back(keys[at], (*record)->ToString()).bytes.size();
    if (bytes < kStepBytes) continue;
    if (stop && stop()) return absl::CancelledError("it was stopped midway");
    EMBANK_RETURN_IF_ERROR(import.Add(view, std::exchange(step, {})));
    bytes = 0;
  }
  EMBANK_RETURN_IF_ERROR(import.Add(view, step));
  return damaged;
}

}  // namespace

void CountMerged(const EntryKey& key, const RecordPtr& ours, std::string_view theirs,
                 MergeCounts& counts) {
  ++(ours == nullptr                                      ? counts.added
     : HaveEqualValues(key, ours->ToStringView(), theirs) ? counts.equal
                                                          : counts.conflicts);
}

absl::StatusOr<MergeCounts> Store::Merge(const fs::path& source, const ShouldStop& stop) {
  EMBANK_ASSIGN_OR_RETURN(const std::unique_ptr database, OpenSource(source));
  if (!database->unknown_families().empty()) {
    return Unsupported("the store ", source.string(), " has a part, ",
                       Quote(database->unknown_families().front()),
                       ", that only a newer version can merge. Upgrade embank.");
  }
  const std::string context = absl::StrCat("cannot merge ", source.string());
  const DatasetFolder datasets(database->folder().held());
  EMBANK_RETURN_IF_ERROR(Within(context, datasets.CheckListed()));
  EMBANK_ASSIGN_OR_RETURN(const auto turn, state_->AwaitTurnToImport(stop));
  EMBANK_RETURN_IF_ERROR(state_->ImportCatalog(*database));
  const auto put = [this](const ViewId& view, const Key& input, std::string_view record) {
    return state_->PutIfAbsent(view, input, record);
  };
  EMBANK_ASSIGN_OR_RETURN(MergeCounts counts,
                          Within(context, Merger(*database, *state_->own, put, stop).Run()));
  // Its user may delete the source next.
  EMBANK_RETURN_IF_ERROR(Sync());
  for (const DatasetFile& file : datasets.Files()) {
    if (file.is_replaced || datasets.Latest(file.name)->number != file.number) continue;
    const absl::Status status = MergeDatasetFile(file, *this, stop, counts);
    if (!absl::IsDataLoss(status)) EMBANK_RETURN_IF_ERROR(Within(context, status));
    if (!status.ok()) counts.damaged_datasets.push_back(file.name);
  }
  return counts;
}

absl::StatusOr<MergeCounts> Store::MergeDataset(const fs::path& source, std::string_view name,
                                                std::span<const Key> views,
                                                const ShouldStop& stop) {
  EMBANK_ASSIGN_OR_RETURN(const std::unique_ptr database, OpenSource(source));
  const DatasetFolder datasets(database->folder().held());
  const absl::StatusOr<DatasetPtr> found = datasets.Find(name);
  if (absl::IsNotFound(found.status())) return NoSuchDataset(name, datasets.Files());
  EMBANK_ASSIGN_OR_RETURN(const DatasetPtr dataset, found);
  EMBANK_ASSIGN_OR_RETURN(const std::unique_ptr import, EntryImport::Start(*this, stop));
  EMBANK_ASSIGN_OR_RETURN(DatasetDraft draft, CopyDataset(*dataset, *this, stop));
  std::set<std::string> models;
  int64_t damaged = 0;
  for (const Key& view : views) {
    const FamilyPtr family = database->FindFamily(view);
    if (family == nullptr) continue;
    const std::string text = database->IdOf(view).canonical_text;
    models.insert(ValueOf(ParseCanonicalText(text), "model"));
    EMBANK_ASSIGN_OR_RETURN(const std::vector<Key> keys,
                            SortedKeys(*dataset, InputRule::Of(text), stop));
    EMBANK_ASSIGN_OR_RETURN(const int64_t more,
                            CopyEntries(*database, *family, keys, *import, stop));
    damaged += more;
  }
  // Only now, so that little time is left in which a kill would leave the names alone.
  EMBANK_RETURN_IF_ERROR(Sync());
  EMBANK_RETURN_IF_ERROR(draft.Finish());
  EMBANK_RETURN_IF_ERROR(state_->ImportModels(*database, models));
  EMBANK_RETURN_IF_ERROR(import->Commit(&draft).status());
  MergeCounts counts = import->counts();
  counts.damaged = damaged;
  counts.datasets = {dataset->name()};
  return counts;
}

}  // namespace embank
