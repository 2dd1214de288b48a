#include "storage/rocks/database.h"

#include <algorithm>
#include <utility>

#include "absl/strings/match.h"
#include "base/hash.h"
#include "base/status.h"
#include "base/system/log.h"
#include "storage/folder/store_format.h"

namespace embank {
namespace {

class NoDiagnostics final : public rocksdb::Logger {
 public:
  using Logger::Logv;
  void Logv(const char* /*format*/, va_list /*arguments*/) override {}
};

}  // namespace

Database::Database(StoreFolder folder, RocksDbOptions options)
    : folder_(std::move(folder)), options_(std::move(options)) {}

absl::StatusOr<std::unique_ptr<Database>> Database::Open(StoreFolder folder,
                                                         RocksDbOptions options) {
  std::unique_ptr<Database> database(new Database(std::move(folder), std::move(options)));
  absl::Status status = WithRealPaths(database->Start());
  if (status.ok()) return database;
  const fs::path& path = database->folder().path();
  if (IsBusy(status)) return status;
  if (absl::IsDataLoss(status)) return NeedsRepair(path, status.message());
  return absl::Status(
      status.code(),
      absl::StrCat("cannot open the store ", path.string(), ": ", status.message(), ".",
                   absl::IsResourceExhausted(status)
                       ? " Its disk is full: free some space. Until then, `embank serve --base` "
                         "can serve it."
                       : ""));
}

absl::Status Database::Start() {
  rocksdb::DBOptions attempt = options_.database;
  attempt.env = env_.get();
  if (!folder_.is_read_only()) {
    if (!space_.MakeRoomToOpen()) attempt.info_log = std::make_shared<NoDiagnostics>();
    EMBANK_RETURN_IF_ERROR(state_->MarkOpen(folder_.database()));
    EMBANK_RETURN_IF_ERROR(folder_.TakeOver());
    for (const DatabaseFile& file : folder_.inspection().leftovers)
      disk_->Protect(folder_.database() / file.name);
    attempt.listeners = {faults_, state_};
  }
  absl::Status status = OpenRocks(attempt);
  // It can do without a damaged table, and without room to write out its log.
  if (absl::IsDataLoss(status)) {
    attempt.paranoid_checks = false;
    status = OpenRocks(attempt);
  }
  if (absl::IsResourceExhausted(status) && !IsBusy(status)) {
    attempt.avoid_flush_during_recovery = true;
    status = OpenRocks(attempt);
  }
  EMBANK_RETURN_IF_ERROR(status);
  if (!attempt.paranoid_checks || !MismatchedFiles().empty()) faults_->set_has_damaged_tables(true);
  if (!folder_.is_read_only()) state_->NoteManifestOf(*rocks_);
  return catalog_.Load();
}

absl::Status Database::OpenRocks(const rocksdb::DBOptions& options) {
  const std::string path = folder_.database();
  std::vector<std::string> names;
  EMBANK_RETURN_IF_ERROR(FromRocksDb(rocksdb::DB::ListColumnFamilies(options, path, &names)));
  std::ranges::sort(names);
  std::vector<rocksdb::ColumnFamilyDescriptor> descriptors;
  descriptors.reserve(names.size());
  for (const std::string& name : names) {
    descriptors.emplace_back(
        name, name == rocksdb::kDefaultColumnFamilyName ? options_.catalog : options_.view);
  }
  std::vector<rocksdb::ColumnFamilyHandle*> handles;
  EMBANK_RETURN_IF_ERROR(
      FromRocksDb(folder_.is_read_only()
                      ? rocksdb::DB::OpenForReadOnly(options, path, descriptors, &handles, &rocks_)
                      : rocksdb::DB::Open(options, path, descriptors, &handles, &rocks_)));
  for (rocksdb::ColumnFamilyHandle* handle : handles) {
    const std::optional<Key> view = ViewOfFamily(handle->GetName());
    const FamilyPtr family = MakeFamily(view.value_or(Key{}), handle);
    if (!view) {
      if (handle->GetID() != 0) unknown_families_.push_back(handle->GetName());
    } else if (FindFamily(*view) == nullptr) {
      SetFamily(*view, family);
    } else if (!folder_.is_read_only()) {
      // What a crash has left of a rebuild.
      rocks_->DropColumnFamily(handle).PermitUncheckedError();
    }
  }
  return absl::OkStatus();
}

Database::~Database() {
  if (folder_.is_read_only()) return;
  if (rocks_ != nullptr) CloseRocks();
  space_.RefillReserve(/*is_closing=*/true);
}

void Database::CloseRocks() {
  catalog_.Save();
  if (const absl::Status status = Flush(); !status.ok())
    LogWarning("cannot write the store to disk: ", status.message());
  // The keys stay, since the reserve depends on their number.
  for (const absl::MutexLock lock(mutex_); auto& [view, family] : families_) family.reset();
  rocks_.reset();
  // The next to open a store that is marked as closed takes any stray file for damage.
  const absl::StatusOr<Inspection> left = InspectDatabase(folder_.database(), /*had_owner=*/true);
  if (left.ok() && left->leftovers.empty() && SyncFolder(folder_.database()).ok())
    state_->MarkClosed();
}

absl::Status Database::Write(const Family& family, std::span<const Key> inputs,
                             std::span<const std::string_view> records, bool is_logged) const {
  constexpr size_t kMostBesideARecord = 64;
  size_t bytes = 0;
  for (const std::string_view record : records) bytes += record.size() + kMostBesideARecord;
  rocksdb::WriteBatch batch(bytes);
  for (size_t i = 0; i < inputs.size(); ++i)
    EMBANK_RETURN_IF_ERROR(
        FromRocksDb(batch.Put(family.handle.get(), Bytes(inputs[i]), records[i])));
  rocksdb::WriteOptions options;
  options.disableWAL = !is_logged;
  return FromWrite(rocks_->Write(options, &batch));
}

absl::Status Database::Flush() const {
  Recover();
  // Even a store that has been moved gets what was accepted before that.
  EMBANK_RETURN_IF_ERROR(faults_->CheckWritable());
  absl::Status status = FromWrite(rocks_->Flush({}));
  for (const FamilyPtr& family : Families()) {
    const rocksdb::Status flushed = rocks_->Flush({}, family->handle.get());
    if (FindFamily(family->view) == family) status.Update(FromWrite(flushed));
  }
  state_->NoteManifestOf(*rocks_);
  return status;
}

uint64_t Database::BytesInWriteBuffers() const {
  uint64_t total = 0;
  for (const FamilyPtr& family : Families()) {
    uint64_t bytes = 0;
    rocks_->GetIntProperty(family->handle.get(), rocksdb::DB::Properties::kCurSizeAllMemTables,
                           &bytes);
    total += bytes;
  }
  return total;
}

uint64_t Database::BytesOf(const Family& family) const {
  uint64_t tables = 0;
  uint64_t blobs = 0;
  rocks_->GetIntProperty(family.handle.get(), rocksdb::DB::Properties::kLiveSstFilesSize, &tables);
  rocks_->GetIntProperty(family.handle.get(), rocksdb::DB::Properties::kLiveBlobFileSize, &blobs);
  return tables + blobs;
}

uint64_t Database::BytesOfAll() const {
  uint64_t bytes = 0;
  for (const FamilyPtr& family : Families()) bytes += BytesOf(*family);
  return bytes;
}

FamilyPtr Database::FindFamily(const Key& view) const {
  const absl::ReaderMutexLock lock(mutex_);
  const auto found = families_.find(view);
  return found == families_.end() ? nullptr : found->second;
}

std::vector<FamilyPtr> Database::Families() const {
  const absl::ReaderMutexLock lock(mutex_);
  std::vector<FamilyPtr> families;
  families.reserve(families_.size());
  for (const auto& [view, family] : families_) families.push_back(family);
  return families;
}

size_t Database::CountFamilies() const {
  const absl::ReaderMutexLock lock(mutex_);
  return families_.size();
}

ViewId Database::IdOf(const Key& view) const {
  return {view, catalog_.Find(kViewPrefix, Hex(view)).value_or("")};
}

void Database::SetFamily(const Key& view, FamilyPtr family) {
  const absl::MutexLock lock(mutex_);
  families_.erase(view);
  if (family != nullptr) families_[view] = std::move(family);
}

FamilyPtr Database::MakeFamily(const Key& view, rocksdb::ColumnFamilyHandle* handle) const {
  auto family = std::make_shared<Family>(view);
  family->handle.reset(handle);
  family->index = std::make_unique<RecordIndex>(*rocks_, *handle, folder_.database(), options_);
  return family;
}

absl::StatusOr<FamilyPtr> Database::CreateFamily(const Key& view, const std::string& name) const {
  rocksdb::ColumnFamilyHandle* handle = nullptr;
  const rocksdb::Status status = rocks_->CreateColumnFamily(options_.view, name, &handle);
  // It may have failed only to write the OPTIONS file afterwards, which nothing reads.
  if (handle == nullptr) return FromWrite(status);
  return MakeFamily(view, handle);
}

absl::Status Database::DropHandle(rocksdb::ColumnFamilyHandle* handle) const {
  const rocksdb::Status status = rocks_->DropColumnFamily(handle);
  // Likewise.
  return absl::StrContains(status.ToString(), "Unable to persist options") ? absl::OkStatus()
                                                                           : FromWrite(status);
}

absl::StatusOr<FamilyPtr> Database::FindOrCreateFamily(const ViewId& view) {
  if (FamilyPtr family = FindFamily(view.hash); family != nullptr && family->is_in_catalog)
    return family;
  const absl::MutexLock lock(change_mutex_);
  FamilyPtr family = FindFamily(view.hash);
  if (family != nullptr && family->is_in_catalog) return family;
  // Even if the family exists, since damage may have cost the catalog its line.
  if (!view.canonical_text.empty()) {
    EMBANK_RETURN_IF_ERROR(
        catalog_.Put({{absl::StrCat(kViewPrefix, view.Hex()), view.canonical_text}}));
  }
  if (family == nullptr) {
    EMBANK_ASSIGN_OR_RETURN(family, CreateFamily(view.hash, view.Hex()));
    SetFamily(view.hash, family);
  }
  family->is_in_catalog = !view.canonical_text.empty();
  return family;
}

absl::Status Database::DropFamily(const Key& view) {
  const absl::MutexLock lock(change_mutex_);
  // Held to the end, so that what a kill leaves of its files is of a view that the catalog lacks.
  const FamilyPtr family = FindFamily(view);
  if (family != nullptr) {
    const std::vector<DatabaseFile> files = FilesOf(*family->handle);
    if (!DropHandle(family->handle.get()).ok()) {
      // Noting the removal takes room too.
      space_.ReleaseReserve();
      FreeSpaceOf(files);
      EMBANK_RETURN_IF_ERROR(DropHandle(family->handle.get()));
    }
    SetFamily(view, nullptr);
    DeleteCutBlobFiles(files);
    // RocksDB would delete them only once it could write again.
    if (!CheckRoom().ok() || !space_.CanFlush()) FreeSpaceOf(files);
  }
  Recover();
  catalog_.Erase({absl::StrCat(kViewPrefix, Hex(view))});
  return absl::OkStatus();
}

absl::Status Database::RebuildFamily(const Family& family,
                                     absl::FunctionRef<absl::Status(const Family&)> fill) {
  const absl::MutexLock lock(change_mutex_);
  EMBANK_ASSIGN_OR_RETURN(const FamilyPtr next,
                          CreateFamily(family.view, family.handle->GetName() + kRebuiltMark));
  absl::Status status = fill(*next);
  if (status.ok()) status = FromRocksDb(rocks_->Flush({}, next->handle.get()));
  const Family& loser = status.ok() ? family : *next;
  status.Update(DropHandle(loser.handle.get()));
  if (status.ok()) SetFamily(family.view, next);
  return status;
}

}  // namespace embank
