// The calls of Store that work on whole views.

#include <rocksdb/utilities/checkpoint.h>

#include <algorithm>
#include <utility>

#include "base/sha256.h"
#include "base/status.h"
#include "storage/record.h"
#include "storage/store_state.h"

namespace embank {
namespace {

constexpr size_t kSourceCacheBytes = 256 << 20;

absl::Status CheckGoesOn(const Store::ShouldStop& stop) {
  return stop && stop() ? absl::CancelledError("it was stopped midway") : absl::OkStatus();
}

// Like Database::ForEachKey, for as long as it may go on.
absl::Status ForEachKey(const Database& database, const Family& family,
                        const Store::ShouldStop& stop,
                        absl::FunctionRef<absl::Status(const Key&)> visit) {
  constexpr int kKeysPerCheck = 256;
  int keys = 0;
  return database.ForEachKey(family, [&](const Key& key) {
    if (keys++ % kKeysPerCheck == 0) EMBANK_RETURN_IF_ERROR(CheckGoesOn(stop));
    return visit(key);
  });
}

ViewId IdOf(const Database& database, const Family& family) {
  return {family.view, database.ReadCatalog(kViewPrefix, Hex(family.view)).value_or("")};
}

// A key that is listed and then not found is damaged too, and so is a blob whose file is cut short.
absl::Status CountDamage(const Database& database, const Family& family,
                         const Store::ShouldStop& stop, VerifiedView& view) {
  const absl::Status tables = database.CheckTables(family);
  view.has_damaged_tables = absl::IsDataLoss(tables);
  if (!view.has_damaged_tables) EMBANK_RETURN_IF_ERROR(tables);
  const absl::Status records = ForEachKey(database, family, stop, [&](const Key& key) {
    ++view.entries;
    view.damaged += database.Read(family, key).ok() ? 0 : 1;
    return absl::OkStatus();
  });
  return absl::IsDataLoss(records) && view.has_damaged_tables ? absl::OkStatus() : records;
}

// Blob files are never compacted, so damage in them stays harmless once its key is gone. A damaged
// table would fail its next compaction, so its whole view is written anew.
absl::Status DropDamage(Database& database, const Family& family, const Store::ShouldStop& stop,
                        const VerifiedView& view) {
  rocksdb::WriteOptions unlogged;
  unlogged.disableWAL = true;
  rocksdb::DB& rocks = database.rocks();
  if (!view.has_damaged_tables) {
    EMBANK_RETURN_IF_ERROR(ForEachKey(database, family, stop, [&](const Key& key) {
      if (database.Read(family, key).ok()) return absl::OkStatus();
      return FromRocksDb(rocks.Delete(unlogged, family.handle.get(), Bytes(key)));
    }));
    return database.Flush();
  }
  return database.RebuildFamily(family, [&](const Family& next) {
    const auto copy = [&](const Key& key) {
      if (database.Read(next, key).ok()) return absl::OkStatus();
      const absl::StatusOr<Entry> entry = database.Read(family, key);
      if (!entry.ok()) return absl::OkStatus();
      return database.FromWrite(rocks.Put(unlogged, next.handle.get(), Bytes(key),
                                          EncodeRecord({family.view, key}, *entry)));
    };
    // Each finds keys that the other misses.
    const absl::Status status = ForEachKey(database, family, stop, copy);
    return status.ok() || absl::IsDataLoss(status) ? database.ForEachKeyOfEachTable(family, copy)
                                                   : status;
  });
}

}  // namespace

absl::StatusOr<std::vector<StoredView>> Store::Views(bool count_entries,
                                                     const ShouldStop& stop) const {
  // A full disk must not keep its user from seeing what to remove.
  state_->own->Flush().IgnoreError();
  std::vector<StoredView> views;
  for (const Database* database : {state_->own.get(), state_->base.get()}) {
    if (database == nullptr) continue;
    for (const FamilyPtr& family : database->Families()) {
      StoredView& view =
          views.emplace_back(StoredView{.id = IdOf(*database, *family),
                                        .bytes = database->BytesOf(*family),
                                        .is_in_base = database != state_->own.get()});
      if (!count_entries) continue;
      const absl::Status counted = ForEachKey(*database, *family, stop, [&](const Key&) {
        ++view.entries;
        return absl::OkStatus();
      });
      if (!absl::IsDataLoss(counted)) EMBANK_RETURN_IF_ERROR(counted);
    }
  }
  std::ranges::stable_sort(views, {},
                           [](const StoredView& view) { return view.id.canonical_text; });
  return views;
}

absl::Status Store::RemoveView(const Key& view) {
  {
    const absl::MutexLock lock(state_->families_mutex);
    EMBANK_RETURN_IF_ERROR(state_->own->DropFamily(view));
  }
  state_->limit.Reset();
  return state_->own->Flush();
}

absl::StatusOr<std::vector<VerifiedView>> Store::Verify(bool drop, const ShouldStop& stop) {
  std::vector<VerifiedView> views;
  for (Database* database : {state_->own.get(), state_->base.get()}) {
    if (database == nullptr || (drop && database->folder().is_read_only())) continue;
    for (const FamilyPtr& family : database->Families()) {
      VerifiedView& view = views.emplace_back(VerifiedView{.id = IdOf(*database, *family)});
      EMBANK_RETURN_IF_ERROR(CountDamage(*database, *family, stop, view));
      if (!drop || (view.damaged == 0 && !view.has_damaged_tables)) continue;
      const absl::MutexLock lock(state_->families_mutex);
      if (database->FindFamily(family->view) == family)
        EMBANK_RETURN_IF_ERROR(DropDamage(*database, *family, stop, view));
    }
  }
  if (drop) state_->own->MarkMended();
  return views;
}

absl::Status Store::Backup(const fs::path& path) const {
  return StoreFolder::Create(path, [this](const fs::path& database) {
    rocksdb::Checkpoint* made = nullptr;
    EMBANK_RETURN_IF_ERROR(FromRocksDb(rocksdb::Checkpoint::Create(&state_->own->rocks(), &made)));
    return FromRocksDb(std::unique_ptr<rocksdb::Checkpoint>(made)->CreateCheckpoint(database));
  });
}

absl::StatusOr<MergeCounts> Store::Merge(const fs::path& source, const ShouldStop& stop) {
  EMBANK_ASSIGN_OR_RETURN(StoreFolder folder, StoreFolder::LockForReading(source));
  EMBANK_ASSIGN_OR_RETURN(const std::unique_ptr database,
                          Database::Open(std::move(folder), MakeRocksDbOptions(kSourceCacheBytes)));
  EMBANK_RETURN_IF_ERROR(state_->ImportCatalog(*database));
  MergeCounts counts;
  for (const FamilyPtr& family : database->Families()) {
    const ViewId view = IdOf(*database, *family);
    const absl::Status status = ForEachKey(*database, *family, stop, [&](const Key& key) {
      const absl::StatusOr<Entry> entry = database->Read(*family, key);
      if (!entry.ok()) {
        ++counts.damaged;
        return absl::OkStatus();
      }
      EMBANK_ASSIGN_OR_RETURN(const std::optional<Entry> ours,
                              state_->PutIfAbsent(view, key, *entry));
      ++(!ours ? counts.added : ours->columns == entry->columns ? counts.equal : counts.conflicts);
      return absl::OkStatus();
    });
    if (absl::IsDataLoss(status)) {
      ++counts.damaged;
    } else {
      EMBANK_RETURN_IF_ERROR(Within(absl::StrCat("cannot merge ", source.string()), status));
    }
  }
  // Its user may delete the source next.
  EMBANK_RETURN_IF_ERROR(state_->own->Flush());
  return counts;
}

}  // namespace embank
