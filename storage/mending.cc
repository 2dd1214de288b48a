#include "storage/mending.h"

#include <algorithm>
#include <set>
#include <vector>

#include "base/status.h"
#include "base/system/log.h"

namespace embank {
namespace {

// Fails with CANCELLED once `stop` says so, which it is asked now and then.
class StopCheck {
 public:
  explicit StopCheck(const Store::ShouldStop& stop) : stop_(stop) {}

  absl::Status operator()() {
    constexpr uint64_t kCallsPerCheck = 256;
    const bool must_stop = calls_++ % kCallsPerCheck == 0 && stop_ && stop_();
    return must_stop ? absl::CancelledError("it was stopped midway") : absl::OkStatus();
  }

 private:
  const Store::ShouldStop& stop_;
  uint64_t calls_ = 0;
};

// Unlogged, so a flush must follow. Returns whether it wrote the record.
absl::StatusOr<bool> WriteIfUnreadable(const Database& database, const Family& family,
                                       const Key& input, std::string_view record) {
  EMBANK_ASSIGN_OR_RETURN(const RecordPtr readable, ReadListed(database, family, input));
  if (readable != nullptr) return false;
  EMBANK_RETURN_IF_ERROR(database.AwaitRoom(record.size()));
  EMBANK_RETURN_IF_ERROR(database.Write(family, input, record, /*is_logged=*/false));
  return true;
}

// Gives `target` the whole records of `files` that it can't read yet.
absl::Status CopyWholeRecords(const Database& database, const std::vector<DatabaseFile>& files,
                              const Family& target, const Store::ShouldStop& stop,
                              VerifiedView& view) {
  return ForEachWholeRecord(database, files, stop, [&](const FoundRecord& record) {
    if (record.key.view != target.view) return absl::OkStatus();
    EMBANK_ASSIGN_OR_RETURN(const bool is_written,
                            WriteIfUnreadable(database, target, record.key.input, record.bytes));
    view.recovered += is_written ? 1 : 0;
    return absl::OkStatus();
  });
}

// A damaged table would fail its next compaction, so its whole view is written anew.
absl::Status Rebuild(Database& database, const Family& family, const Store::ShouldStop& stop,
                     VerifiedView& view) {
  return database.RebuildFamily(family, [&](const Family& next) {
    const absl::Status status = ForEachKey(database, family, stop, [&](const Key& input) {
      EMBANK_ASSIGN_OR_RETURN(const RecordPtr record, ReadListed(database, family, input));
      if (record == nullptr) return absl::OkStatus();
      return WriteIfUnreadable(database, next, input, record->ToStringView()).status();
    });
    if (!absl::IsDataLoss(status)) EMBANK_RETURN_IF_ERROR(status);
    // A compaction must not replace a file between the listing and the search.
    database.rocks().DisableFileDeletions().PermitUncheckedError();
    const absl::Status copied =
        CopyWholeRecords(database, database.FilesOf(*family.handle), next, stop, view);
    database.rocks().EnableFileDeletions().PermitUncheckedError();
    return copied;
  });
}

absl::Status DropUnreadableKeys(const Database& database, const Family& family,
                                const Store::ShouldStop& stop) {
  rocksdb::WriteOptions unlogged;
  unlogged.disableWAL = true;
  return ForEachKey(database, family, stop, [&](const Key& input) {
    EMBANK_ASSIGN_OR_RETURN(const RecordPtr record,
                            ReadListed(database, family, input, Tables::kSound));
    if (record != nullptr) return absl::OkStatus();
    return database.FromWrite(database.rocks().Delete(unlogged, family.handle.get(), Bytes(input)));
  });
}

std::vector<Key> KnownViews(const Database& database) {
  std::set<Key> views;
  for (const FamilyPtr& family : database.Families()) views.insert(family->view);
  for (const auto& [id, text] : database.catalog().List(kViewPrefix)) {
    if (const std::optional<Key> view = KeyFromHex(id)) views.insert(*view);
  }
  return {views.begin(), views.end()};
}

}  // namespace

absl::Status ForEachKey(const Database& database, const Family& family,
                        const Store::ShouldStop& stop,
                        absl::FunctionRef<absl::Status(const Key&)> visit) {
  StopCheck check(stop);
  return database.ForEachKey(family, [&](const Key& input) {
    EMBANK_RETURN_IF_ERROR(check());
    return visit(input);
  });
}

absl::StatusOr<RecordPtr> ReadListed(const Database& database, const Family& family,
                                     const Key& input, Tables tables) {
  absl::StatusOr<RecordPtr> record = database.ReadRecord(family, input, tables);
  if (absl::IsDataLoss(record.status()) || absl::IsNotFound(record.status())) return nullptr;
  return record;
}

absl::Status ForEachWholeRecord(const Database& database, const std::vector<DatabaseFile>& files,
                                const Store::ShouldStop& stop, VisitRecord visit) {
  const std::vector<Key> views = KnownViews(database);
  StopCheck check(stop);
  for (const DatabaseFile& file : files) {
    const fs::path path = database.folder().database() / file.name;
    const absl::Status status =
        SearchRecords(path, file.kind, views, [&](const FoundRecord& record) {
          EMBANK_RETURN_IF_ERROR(check());
          return visit(record);
        });
    if (!absl::IsNotFound(status)) EMBANK_RETURN_IF_ERROR(WithRealPaths(status));
  }
  return absl::OkStatus();
}

absl::Status CountDamage(const Database& database, const Family& family,
                         const Store::ShouldStop& stop, VerifiedView& view) {
  const absl::Status tables = database.CheckTables(family);
  if (!absl::IsDataLoss(tables)) EMBANK_RETURN_IF_ERROR(tables);
  const absl::Status keys = ForEachKey(database, family, stop, [&](const Key& input) {
    ++view.entries;
    EMBANK_ASSIGN_OR_RETURN(
        const RecordPtr record,
        ReadListed(database, family, input, tables.ok() ? Tables::kSound : Tables::kUnchecked));
    view.damaged += record == nullptr ? 1 : 0;
    return absl::OkStatus();
  });
  view.has_damaged_tables = absl::IsDataLoss(tables) || absl::IsDataLoss(keys);
  return absl::IsDataLoss(keys) ? absl::OkStatus() : keys;
}

absl::Status MendFamily(Database& database, const Family& family, const Store::ShouldStop& stop,
                        VerifiedView& view) {
  EMBANK_RETURN_IF_ERROR(database.Flush());
  std::vector<DatabaseFile> blobs = database.FilesOf(*family.handle);
  std::erase_if(blobs, [](const DatabaseFile& file) { return file.kind != FileKind::kBlob; });
  if (view.has_damaged_tables) {
    EMBANK_RETURN_IF_ERROR(Rebuild(database, family, stop, view));
  } else {
    EMBANK_RETURN_IF_ERROR(CopyWholeRecords(database, blobs, family, stop, view));
    EMBANK_RETURN_IF_ERROR(DropUnreadableKeys(database, family, stop));
    EMBANK_RETURN_IF_ERROR(database.Flush());
    // This rewrites only tables, and lets go of each blob file that no key leads to any more.
    EMBANK_RETURN_IF_ERROR(database.FromWrite(
        database.rocks().CompactRange({}, family.handle.get(), nullptr, nullptr)));
    const std::vector<DatabaseFile> in_use = database.FilesOf(*family.handle);
    std::erase_if(blobs, [&in_use](const DatabaseFile& file) {
      return std::ranges::binary_search(in_use, file.number, {}, &DatabaseFile::number);
    });
  }
  database.DeleteCutBlobFiles(blobs);
  return absl::OkStatus();
}

void RecoverLeftovers(Database& database) {
  std::vector<DatabaseFile> still_needed;
  absl::Status status;
  int64_t recovered = 0;
  const auto recover = [&](const FoundRecord& record) {
    EMBANK_ASSIGN_OR_RETURN(const FamilyPtr family,
                            database.FindOrCreateFamily(database.IdOf(record.key.view)));
    EMBANK_ASSIGN_OR_RETURN(const bool is_written,
                            WriteIfUnreadable(database, *family, record.key.input, record.bytes));
    recovered += is_written ? 1 : 0;
    return absl::OkStatus();
  };
  for (const DatabaseFile& file : database.folder().inspection().leftovers) {
    const int64_t before = recovered;
    const absl::Status searched = ForEachWholeRecord(database, {file}, nullptr, recover);
    status.Update(searched);
    if (searched.ok() && recovered == before) {
      database.ReleaseLeftover(file);
    } else {
      still_needed.push_back(file);
    }
  }
  if (recovered > 0) status.Update(database.Flush());
  if (!status.ok()) {
    LogWarning("some entries from before a crash are misses until the store is next opened: ",
               status.message());
    return;
  }
  for (const DatabaseFile& file : still_needed) database.ReleaseLeftover(file);
  if (recovered > 0) LogInfo("recovered ", recovered, " entries from the files that a crash left");
}

}  // namespace embank
