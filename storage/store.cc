#include "storage/store.h"

#include <rocksdb/db.h>
#include <rocksdb/write_batch.h>

#include <optional>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/synchronization/mutex.h"
#include "base/log.h"
#include "base/status.h"
#include "storage/entry_cache.h"
#include "storage/record.h"
#include "storage/rocksdb_options.h"
#include "storage/write_pacer.h"

namespace embank {
namespace {

constexpr std::string_view kNamePrefix = "name/";
constexpr std::string_view kModelPrefix = "model/";
constexpr std::string_view kViewPrefix = "view/";

absl::Status FromRocksDb(const rocksdb::Status& status) {
  if (status.ok()) return absl::OkStatus();
  if (status.IsNotFound()) return absl::NotFoundError("");
  if (status.IsCorruption()) return absl::DataLossError(status.ToString());
  if (status.IsNoSpace()) return absl::ResourceExhaustedError(status.ToString());
  return absl::InternalError(status.ToString());
}

}  // namespace

struct Store::State {
  State(StoreFolder folder, size_t cache_bytes)
      : folder(std::move(folder)), options(MakeRocksDbOptions(cache_bytes)), cache(options.cache) {}

  absl::Status OpenDatabase() {
    const std::string path = folder.database();
    std::vector<std::string> names = {rocksdb::kDefaultColumnFamilyName};
    if (IsFile(folder.database() / "CURRENT")) {
      EMBANK_RETURN_IF_ERROR(
          FromRocksDb(rocksdb::DB::ListColumnFamilies(options.database, path, &names)));
    }
    std::vector<rocksdb::ColumnFamilyDescriptor> descriptors;
    descriptors.reserve(names.size());
    for (const std::string& name : names) {
      descriptors.emplace_back(
          name, name == rocksdb::kDefaultColumnFamilyName ? options.catalog : options.view);
    }
    std::vector<rocksdb::ColumnFamilyHandle*> handles;
    EMBANK_RETURN_IF_ERROR(
        FromRocksDb(rocksdb::DB::Open(options.database, path, descriptors, &handles, &database)));
    const absl::MutexLock lock(families_mutex);
    for (rocksdb::ColumnFamilyHandle* handle : handles) families[handle->GetName()].reset(handle);
    pacer = std::make_unique<WritePacer>(database.get());
    return absl::OkStatus();
  }

  rocksdb::ColumnFamilyHandle* FindFamily(const ViewId& view) {
    const absl::ReaderMutexLock lock(families_mutex);
    const auto found = families.find(view.Hex());
    return found == families.end() ? nullptr : found->second.get();
  }

  absl::StatusOr<rocksdb::ColumnFamilyHandle*> FindOrCreateFamily(const ViewId& view) {
    if (auto* family = FindFamily(view)) return family;
    // Not families_mutex: hits must not wait for the disk.
    const absl::MutexLock catalog_lock(catalog_mutex);
    if (auto* family = FindFamily(view)) return family;
    rocksdb::WriteBatch batch;
    batch.Put(absl::StrCat(kViewPrefix, view.Hex()), view.canonical_text).PermitUncheckedError();
    EMBANK_RETURN_IF_ERROR(WriteCatalog(batch));
    rocksdb::ColumnFamilyHandle* family = nullptr;
    EMBANK_RETURN_IF_ERROR(
        FromRocksDb(database->CreateColumnFamily(options.view, view.Hex(), &family)));
    const absl::MutexLock lock(families_mutex);
    families[view.Hex()].reset(family);
    return family;
  }

  absl::StatusOr<std::string> ReadCatalog(std::string_view prefix, std::string_view name) const {
    std::string value;
    EMBANK_RETURN_IF_ERROR(FromRocksDb(database->Get({}, absl::StrCat(prefix, name), &value)));
    return value;
  }

  absl::Status WriteCatalog(rocksdb::WriteBatch& batch) const {
    rocksdb::WriteOptions durable;
    durable.sync = true;
    return FromRocksDb(database->Write(durable, &batch));
  }

  // In the order that they are needed, so that they close in reverse.
  const StoreFolder folder;
  const RocksDbOptions options;
  EntryCache cache;
  std::unique_ptr<rocksdb::DB> database;
  absl::Mutex catalog_mutex;
  absl::Mutex families_mutex;
  absl::flat_hash_map<std::string, std::unique_ptr<rocksdb::ColumnFamilyHandle>> families
      ABSL_GUARDED_BY(families_mutex);
  std::unique_ptr<WritePacer> pacer;
};

absl::StatusOr<std::unique_ptr<Store>> Store::Open(const fs::path& path, size_t cache_bytes) {
  EMBANK_ASSIGN_OR_RETURN(StoreFolder folder, StoreFolder::Lock(path));
  auto state = std::make_unique<State>(std::move(folder), cache_bytes);
  EMBANK_RETURN_IF_ERROR(
      Within(absl::StrCat("cannot open the store ", path.string()), state->OpenDatabase()));
  return std::unique_ptr<Store>(new Store(std::move(state)));
}

Store::Store(std::unique_ptr<State> state) : state_(std::move(state)) {}

Store::~Store() {
  state_->pacer.reset();
  const absl::MutexLock lock(state_->families_mutex);
  for (const auto& [name, family] : state_->families) {
    const rocksdb::Status status = state_->database->Flush({}, family.get());
    if (!status.ok()) LogWarning("cannot write the store to disk: ", status.ToString());
  }
}

absl::StatusOr<Entry> Store::Find(const ViewId& view, const Key& input, Reuse reuse) {
  const EntryKey key{view.hash, input};
  if (std::optional<Entry> entry = state_->cache.Find(key)) return *std::move(entry);
  rocksdb::ColumnFamilyHandle* family = state_->FindFamily(view);
  if (family == nullptr) return absl::NotFoundError("");

  // A record's own checksum covers its key too, and is many times faster than RocksDB's CRC.
  rocksdb::ReadOptions options;
  options.verify_checksums = false;
  const auto record = std::make_shared<rocksdb::PinnableSlice>();
  EMBANK_RETURN_IF_ERROR(
      FromRocksDb(state_->database->Get(options, family, Bytes(input), record.get())));
  if (record->size() < kMinBlobBytes) {
    // It would pin the whole block that it lies in.
    const std::string copy = record->ToString();
    record->Reset();
    record->PinSelf(copy);
  }
  absl::StatusOr<Entry> entry = DecodeRecord(key, record->ToStringView(), record);
  if (entry.ok() && reuse == Reuse::kLikely && state_->cache.Admits(record->size()))
    state_->cache.Insert(key, *entry, record->size());
  return entry;
}

absl::Status Store::Put(const ViewId& view, const Key& input, const Entry& entry) {
  if (!entry.IsWellFormed())
    return absl::InternalError("an entry of the wrong size was not stored");
  if (!entry.IsFinite()) {
    return absl::OutOfRangeError(
        entry.format.dtype == DType::kFloat16
            ? "a value is NaN or past float16's range of 65504. Try dtype bfloat16 or float32."
            : "the model gave NaN or infinity.");
  }
  const auto write = [&]() -> absl::Status {
    EMBANK_ASSIGN_OR_RETURN(rocksdb::ColumnFamilyHandle* const family,
                            state_->FindOrCreateFamily(view));
    const std::string record = EncodeRecord({view.hash, input}, entry);
    rocksdb::WriteOptions options;
    options.disableWAL = !state_->pacer->ShouldLog(record.size());
    EMBANK_RETURN_IF_ERROR(
        FromRocksDb(state_->database->Put(options, family, Bytes(input), record)));
    state_->pacer->Wrote(family, !options.disableWAL);
    return absl::OkStatus();
  };
  return Within("cannot write to the store", write());
}

absl::Status Store::Remember(const std::string& name, const NameRecord& latest,
                             const ModelDescription& model) {
  const absl::MutexLock lock(state_->catalog_mutex);
  ModelRecord record = FindModel(model.fingerprint).value_or(ModelRecord{});
  if (record.description == model && FindName(name).value_or(NameRecord{}) == latest)
    return absl::OkStatus();
  record.description = model;
  record.names.insert(name);
  rocksdb::WriteBatch batch;
  batch.Put(absl::StrCat(kModelPrefix, model.fingerprint), Serialize(record))
      .PermitUncheckedError();
  batch.Put(absl::StrCat(kNamePrefix, name), Serialize(latest)).PermitUncheckedError();
  return Within("cannot write to the store", state_->WriteCatalog(batch));
}

absl::StatusOr<NameRecord> Store::FindName(std::string_view name) const {
  EMBANK_ASSIGN_OR_RETURN(const std::string text, state_->ReadCatalog(kNamePrefix, name));
  return ParseNameRecord(text);
}

absl::StatusOr<ModelRecord> Store::FindModel(std::string_view fingerprint) const {
  EMBANK_ASSIGN_OR_RETURN(const std::string text, state_->ReadCatalog(kModelPrefix, fingerprint));
  return ParseModelRecord(text);
}

absl::StatusOr<std::vector<std::string>> Store::Names() const {
  std::vector<std::string> names;
  const std::unique_ptr<rocksdb::Iterator> it(state_->database->NewIterator({}));
  for (it->Seek(kNamePrefix); it->Valid() && it->key().starts_with(kNamePrefix); it->Next()) {
    names.emplace_back(it->key().ToStringView().substr(kNamePrefix.size()));
  }
  EMBANK_RETURN_IF_ERROR(FromRocksDb(it->status()));
  return names;
}

const StoreFolder& Store::folder() const { return state_->folder; }

}  // namespace embank
