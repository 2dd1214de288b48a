#include "storage/database.h"

#include <endian.h>
#include <rocksdb/perf_level.h>
#include <rocksdb/write_batch.h>

#include <algorithm>
#include <bit>
#include <cerrno>
#include <cstring>
#include <utility>

#include "absl/strings/match.h"
#include "base/log.h"
#include "base/sha256.h"
#include "base/status.h"
#include "base/text.h"
#include "storage/record.h"

namespace embank {
namespace {

// A family's name is its view's id, and then one of these for each time that it was rebuilt.
constexpr char kRebuilt = '+';

FamilyPtr MakeFamily(const Key& view, rocksdb::ColumnFamilyHandle* handle) {
  static std::atomic<uint64_t> made = 0;
  const uint64_t serial = ++made;
  auto family = std::make_shared<Family>(view, Key{});
  std::memcpy(family->cache_id.data(), &serial, sizeof(serial));
  family->handle.reset(handle);
  return family;
}

// A record's own checksum covers its key too, and is many times faster than RocksDB's CRC.
rocksdb::ReadOptions Unchecked() {
  rocksdb::ReadOptions options;
  options.verify_checksums = false;
  return options;
}

std::string_view RemedyFor(const absl::Status& failure_to_open) {
  if (absl::IsResourceExhausted(failure_to_open))
    return " Its disk is full: free some space. Until then, `embank serve --base` can serve it.";
  return absl::IsDataLoss(failure_to_open)
             ? " The list of its files is damaged. Restore a backup, or encode into a new store."
             : "";
}

}  // namespace

absl::Status FromRocksDb(const rocksdb::Status& status) {
  if (status.ok()) return absl::OkStatus();
  if (status.IsNotFound()) return absl::NotFoundError("");
  if (IsDamage(status)) return absl::DataLossError(status.ToString());
  EMBANK_RETURN_IF_ERROR(CheckDescriptors(status));
  const std::string text = status.ToString();
  const bool is_full = status.IsNoSpace() || text.ends_with(std::strerror(ENOSPC)) ||
                       text.ends_with(std::strerror(EDQUOT));
  return is_full ? absl::ResourceExhaustedError(text) : absl::InternalError(text);
}

Database::Database(StoreFolder folder, RocksDbOptions options)
    : folder_(std::move(folder)), options_(std::move(options)) {}

absl::StatusOr<std::unique_ptr<Database>> Database::Open(StoreFolder folder,
                                                         RocksDbOptions options) {
  std::unique_ptr<Database> database(new Database(std::move(folder), std::move(options)));
  rocksdb::DBOptions attempt = database->options_.database;
  attempt.listeners = {database->faults_};
  absl::Status status = database->OpenRocks(attempt);
  if (status.ok()) return database;
  if (IsBusy(status)) return status;
  if (absl::IsDataLoss(status) || absl::IsResourceExhausted(status)) {
    // It can do without a damaged table, and without room to write out its log.
    database->faults_->set_has_damaged_tables(absl::IsDataLoss(status));
    attempt.paranoid_checks = !absl::IsDataLoss(status);
    attempt.avoid_flush_during_recovery = absl::IsResourceExhausted(status);
    if (database->OpenRocks(attempt).ok()) return database;
  }
  return absl::Status(status.code(),
                      absl::StrCat("cannot open the store ", database->folder().path().string(),
                                   ": ", ScrubUtf8(status.message()), ".", RemedyFor(status)));
}

absl::Status Database::OpenRocks(const rocksdb::DBOptions& options) {
  const std::string path = folder_.database();
  std::vector<std::string> names = {rocksdb::kDefaultColumnFamilyName};
  if (IsFile(folder_.database() / "CURRENT")) {
    EMBANK_RETURN_IF_ERROR(FromRocksDb(rocksdb::DB::ListColumnFamilies(options, path, &names)));
  }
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
    const std::optional<Key> view = KeyFromHex(handle->GetName().substr(0, 2 * sizeof(Key)));
    const FamilyPtr family = MakeFamily(view.value_or(Key{}), handle);
    if (!view) continue;
    if (FindFamily(*view) == nullptr) {
      SetFamily(*view, family);
    } else if (!folder_.is_read_only()) {
      // What a crash has left of a rebuild.
      rocks_->DropColumnFamily(handle).PermitUncheckedError();
    }
  }
  return absl::OkStatus();
}

Database::~Database() {
  if (rocks_ == nullptr || folder_.is_read_only()) return;
  if (const absl::Status status = Flush(); !status.ok())
    LogWarning("cannot write the store to disk: ", status.message());
}

absl::Status Database::Flush() const {
  Recover();
  EMBANK_RETURN_IF_ERROR(CheckWritable());
  absl::Status status = FromWrite(rocks_->Flush({}));
  for (const FamilyPtr& family : Families()) {
    const rocksdb::Status flushed = rocks_->Flush({}, family->handle.get());
    if (FindFamily(family->view) == family) status.Update(FromWrite(flushed));
  }
  return status;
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

void Database::SetFamily(const Key& view, FamilyPtr family) {
  const absl::MutexLock lock(mutex_);
  families_.erase(view);
  if (family != nullptr) families_[view] = std::move(family);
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
  rocksdb::WriteBatch batch;
  batch.Put(absl::StrCat(kViewPrefix, view.Hex()), view.canonical_text).PermitUncheckedError();
  EMBANK_RETURN_IF_ERROR(WriteCatalog(batch));
  if (family == nullptr) {
    EMBANK_ASSIGN_OR_RETURN(family, CreateFamily(view.hash, view.Hex()));
    SetFamily(view.hash, family);
  }
  family->is_in_catalog = true;
  return family;
}

absl::Status Database::DropFamily(const Key& view) {
  const absl::MutexLock lock(change_mutex_);
  if (const FamilyPtr family = FindFamily(view)) {
    EMBANK_RETURN_IF_ERROR(DropHandle(family->handle.get()));
    SetFamily(view, nullptr);
  }
  Recover();  // That may have made room on a full disk.
  rocksdb::WriteBatch batch;
  batch.Delete(absl::StrCat(kViewPrefix, Hex(view))).PermitUncheckedError();
  return WriteCatalog(batch);
}

absl::Status Database::RebuildFamily(const Family& family,
                                     absl::FunctionRef<absl::Status(const Family&)> fill) {
  const absl::MutexLock lock(change_mutex_);
  EMBANK_ASSIGN_OR_RETURN(const FamilyPtr next,
                          CreateFamily(family.view, family.handle->GetName() + kRebuilt));
  absl::Status status = fill(*next);
  if (status.ok()) status = FromRocksDb(rocks_->Flush({}, next->handle.get()));
  const Family& loser = status.ok() ? family : *next;
  status.Update(DropHandle(loser.handle.get()));
  if (status.ok()) SetFamily(family.view, next);
  return status;
}

absl::StatusOr<Entry> Database::Read(const Family& family, const Key& input) const {
  const auto record = std::make_shared<rocksdb::PinnableSlice>();
  EMBANK_RETURN_IF_ERROR(
      FromRocksDb(rocks_->Get(Unchecked(), family.handle.get(), Bytes(input), record.get())));
  if (record->size() < kMinBlobBytes) {
    // It would pin the whole block that it lies in.
    const std::string copy = record->ToString();
    record->Reset();
    record->PinSelf(copy);
  }
  return DecodeRecord({family.view, input}, record->ToStringView(), record);
}

std::vector<absl::StatusOr<Entry>> Database::DescribeEach(const Family& family,
                                                          std::span<const Key> inputs) const {
  std::vector<rocksdb::Slice> keys;
  keys.reserve(inputs.size());
  for (const Key& input : inputs) keys.emplace_back(Bytes(input));
  std::vector<rocksdb::PinnableSlice> records(keys.size());
  std::vector<rocksdb::Status> statuses(keys.size());
  rocksdb::SetPerfLevel(rocksdb::kDisable);
  rocks_->MultiGet(Unchecked(), family.handle.get(), keys.size(), keys.data(), records.data(),
                   statuses.data());
  std::vector<absl::StatusOr<Entry>> entries;
  entries.reserve(keys.size());
  for (size_t i = 0; i < keys.size(); ++i) {
    if (statuses[i].ok()) {
      entries.push_back(DecodeRecord({family.view, inputs[i]}, records[i].ToStringView(), nullptr));
      if (entries.back().ok()) entries.back()->columns = {};
    } else {
      // One damaged blob can fail those that were read with it.
      entries.push_back(statuses[i].IsNotFound() ? absl::NotFoundError("")
                                                 : Read(family, inputs[i]));
    }
  }
  return entries;
}

absl::Status Database::ForEachKey(const Family& family,
                                  absl::FunctionRef<absl::Status(const Key&)> visit) const {
  rocksdb::ReadOptions options = Unchecked();
  options.fill_cache = false;
  options.allow_unprepared_value = true;
  absl::Status damage;
  // Keys are hashes, so their first bytes tell how far along they are. Past damage, ever longer
  // leaps find where it ends.
  for (uint64_t start = 0, leap = 1; start <= UINT32_MAX; start += leap, leap *= 2) {
    const std::unique_ptr<rocksdb::Iterator> it(rocks_->NewIterator(options, family.handle.get()));
    const uint32_t first_bytes = htobe32(start);
    for (it->Seek({reinterpret_cast<const char*>(&first_bytes), sizeof(first_bytes)}); it->Valid();
         it->Next()) {
      Key key{};
      it->key().ToStringView().copy(key.data(), key.size());
      EMBANK_RETURN_IF_ERROR(visit(key));
      const auto parts = std::bit_cast<std::array<uint32_t, 4>>(key);
      if (const uint64_t reached = be32toh(parts[0]); reached > start) {
        start = reached;
        leap = 1;
      }
    }
    if (it->status().ok()) break;
    damage = FromRocksDb(it->status());
    if (!absl::IsDataLoss(damage)) break;
  }
  return damage;
}

absl::StatusOr<std::string> Database::ReadCatalog(std::string_view prefix,
                                                  std::string_view name) const {
  std::string value;
  EMBANK_RETURN_IF_ERROR(FromRocksDb(rocks_->Get({}, absl::StrCat(prefix, name), &value)));
  return value;
}

absl::StatusOr<std::map<std::string, std::string>> Database::ListCatalog(
    std::string_view prefix) const {
  std::map<std::string, std::string> values;
  const std::unique_ptr<rocksdb::Iterator> it(rocks_->NewIterator({}));
  for (it->Seek(prefix); it->Valid() && it->key().starts_with(prefix); it->Next())
    values.emplace(it->key().ToStringView().substr(prefix.size()), it->value().ToStringView());
  const absl::Status status = FromRocksDb(it->status());
  if (!absl::IsDataLoss(status)) {
    EMBANK_RETURN_IF_ERROR(status);
  } else {
    LogWarning("the list of models in ", folder_.path().string(),
               " is damaged, but not their entries. `embank merge` it into a new store, and name "
               "them there with --model.");
  }
  return values;
}

absl::Status Database::WriteCatalog(rocksdb::WriteBatch& batch) const {
  rocksdb::WriteOptions durable;
  durable.sync = true;
  return FromWrite(rocks_->Write(durable, &batch));
}

}  // namespace embank
