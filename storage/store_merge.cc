// Store::Merge. Records are copied as they are, so they keep what only a newer version can read.

#include <utility>

#include "base/status.h"
#include "base/text.h"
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
      ++(ours == nullptr                                                     ? counts_.added
         : HaveEqualValues({view.hash, input}, ours->ToStringView(), theirs) ? counts_.equal
                                                                             : counts_.conflicts);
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

}  // namespace

absl::StatusOr<MergeCounts> Store::Merge(const fs::path& source, const ShouldStop& stop) {
  EMBANK_ASSIGN_OR_RETURN(StoreFolder folder, StoreFolder::LockForReading(source));
  EMBANK_ASSIGN_OR_RETURN(const std::unique_ptr database,
                          Database::Open(std::move(folder), MakeRocksDbOptions(kSourceCacheBytes)));
  if (!database->unknown_families().empty()) {
    return Unsupported("the store ", source.string(), " has a part, ",
                       Quote(database->unknown_families().front()),
                       ", that only a newer version can merge. Upgrade embank.");
  }
  EMBANK_RETURN_IF_ERROR(state_->ImportCatalog(*database));
  const auto put = [this](const ViewId& view, const Key& input, std::string_view record) {
    return state_->PutIfAbsent(view, input, record);
  };
  EMBANK_ASSIGN_OR_RETURN(const MergeCounts counts,
                          Within(absl::StrCat("cannot merge ", source.string()),
                                 Merger(*database, *state_->own, put, stop).Run()));
  // Its user may delete the source next.
  EMBANK_RETURN_IF_ERROR(Sync());
  return counts;
}

}  // namespace embank
