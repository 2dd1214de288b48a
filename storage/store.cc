#include "storage/store.h"

#include <rocksdb/write_batch.h>

#include <optional>
#include <utility>

#include "base/status.h"
#include "storage/record.h"
#include "storage/store_state.h"

namespace embank {

Store::State::State(std::unique_ptr<Database> own, std::unique_ptr<Database> base,
                    std::shared_ptr<rocksdb::Cache> cache, const StoreOptions& options)
    : own(std::move(own)),
      base(std::move(base)),
      max_views(options.max_views),
      cache(std::move(cache)),
      limit(*this->own, options.max_bytes),
      pacer(*this->own),
      caretaker(*this->own, options.on_problem) {}

absl::StatusOr<Entry> Store::State::Find(const Key& view, const Key& input, Reuse reuse) {
  absl::Status failure = absl::NotFoundError("");
  for (const Database* database : {own.get(), base.get()}) {
    const FamilyPtr family = database == nullptr ? nullptr : database->FindFamily(view);
    if (family == nullptr) continue;
    const EntryKey key{family->cache_id, input};
    if (std::optional<Entry> entry = cache.Find(key)) return *std::move(entry);
    absl::StatusOr<Entry> entry = database->Read(*family, input);
    if (!entry.ok()) {
      if (absl::IsNotFound(failure)) failure = entry.status();
      continue;
    }
    const size_t bytes = entry->rows * entry->format.BytesPerRow();
    if (reuse == Reuse::kLikely && cache.Admits(bytes)) cache.Insert(key, *entry, bytes);
    return entry;
  }
  return failure;
}

absl::StatusOr<std::optional<Entry>> Store::State::PutIfAbsent(const ViewId& view, const Key& input,
                                                               const Entry& entry) {
  const absl::ReaderMutexLock families_lock(families_mutex);
  const absl::MutexLock key_lock(KeyMutex(input));
  absl::StatusOr<Entry> earlier = Find(view.hash, input, Reuse::kUnlikely);
  if (earlier.ok()) return *std::move(earlier);
  if (IsBusy(earlier.status())) return earlier.status();
  const std::string record = EncodeRecord({view.hash, input}, entry);
  if (own->FindFamily(view.hash) == nullptr && own->Families().size() >= max_views) {
    return absl::ResourceExhaustedError(absl::StrCat(
        "it has ", max_views, " views, which is the limit. Remove some with `embank rm`."));
  }
  EMBANK_RETURN_IF_ERROR(own->AwaitRoom());
  EMBANK_RETURN_IF_ERROR(limit.Admit(record.size()));
  EMBANK_ASSIGN_OR_RETURN(const FamilyPtr family, own->FindOrCreateFamily(view));
  rocksdb::WriteOptions options;
  options.disableWAL = !pacer.ShouldLog(record.size());
  EMBANK_RETURN_IF_ERROR(
      own->FromWrite(own->rocks().Put(options, family->handle.get(), Bytes(input), record)));
  pacer.Wrote(*family, !options.disableWAL);
  return std::nullopt;
}

absl::Status Store::State::ImportCatalog(const Database& source) {
  const absl::MutexLock lock(catalog_mutex);
  rocksdb::WriteBatch batch;
  EMBANK_ASSIGN_OR_RETURN(const auto models, source.ListCatalog(kModelPrefix));
  for (const auto& [fingerprint, text] : models) {
    EMBANK_ASSIGN_OR_RETURN(ModelRecord record, ParseModelRecord(text));
    if (const absl::StatusOr<std::string> known = own->ReadCatalog(kModelPrefix, fingerprint);
        known.ok()) {
      EMBANK_ASSIGN_OR_RETURN(ModelRecord ours, ParseModelRecord(*known));
      ours.names.merge(record.names);
      record = std::move(ours);
    }
    batch.Put(absl::StrCat(kModelPrefix, fingerprint), Serialize(record)).PermitUncheckedError();
  }
  EMBANK_ASSIGN_OR_RETURN(const auto names, source.ListCatalog(kNamePrefix));
  for (const auto& [name, text] : names) {
    if (!own->ReadCatalog(kNamePrefix, name).ok())
      batch.Put(absl::StrCat(kNamePrefix, name), text).PermitUncheckedError();
  }
  return own->WriteCatalog(batch);
}

absl::StatusOr<std::unique_ptr<Store>> Store::Open(const fs::path& path,
                                                   const StoreOptions& options) {
  RocksDbOptions rocks = MakeRocksDbOptions(options.cache_bytes);
  std::unique_ptr<Database> base;
  if (!options.base.empty()) {
    rocks.database.max_open_files /= 2;  // The two share them.
    absl::StatusOr<StoreFolder> folder = StoreFolder::LockForReading(options.base);
    if (absl::IsAborted(folder.status())) {
      return absl::FailedPreconditionError(absl::StrCat(
          folder.status().message(), " A base must not change: make one with `embank backup`."));
    }
    EMBANK_RETURN_IF_ERROR(folder.status());
    EMBANK_ASSIGN_OR_RETURN(base, Database::Open(*std::move(folder), rocks));
  }
  EMBANK_ASSIGN_OR_RETURN(StoreFolder folder, StoreFolder::Lock(path));
  EMBANK_ASSIGN_OR_RETURN(std::unique_ptr own, Database::Open(std::move(folder), rocks));
  auto state = std::make_unique<State>(std::move(own), std::move(base), rocks.cache, options);
  if (state->base != nullptr) EMBANK_RETURN_IF_ERROR(state->ImportCatalog(*state->base));
  return std::unique_ptr<Store>(new Store(std::move(state)));
}

Store::Store(std::unique_ptr<State> state) : state_(std::move(state)) {}

Store::~Store() = default;

absl::StatusOr<Entry> Store::Find(const ViewId& view, const Key& input, Reuse reuse) {
  return state_->Find(view.hash, input, reuse);
}

std::vector<absl::StatusOr<Entry>> Store::DescribeEach(const ViewId& view,
                                                       std::span<const Key> inputs) {
  const FamilyPtr family = state_->own->FindFamily(view.hash);
  std::vector entries = family != nullptr ? state_->own->DescribeEach(*family, inputs)
                                          : std::vector<absl::StatusOr<Entry>>(
                                                inputs.size(), absl::NotFoundError(""));
  const FamilyPtr shared = state_->base == nullptr ? nullptr : state_->base->FindFamily(view.hash);
  if (shared == nullptr) return entries;
  for (size_t i = 0; absl::StatusOr<Entry>& entry : state_->base->DescribeEach(*shared, inputs)) {
    if (!entries[i].ok() && !absl::IsNotFound(entry.status())) entries[i] = std::move(entry);
    ++i;
  }
  return entries;
}

absl::StatusOr<Entry> Store::Put(const ViewId& view, const Key& input, const Entry& entry) {
  if (!entry.IsWellFormed())
    return absl::InternalError("an entry of the wrong size was not stored");
  if (!entry.IsFinite()) {
    return absl::OutOfRangeError(
        entry.format.dtype == DType::kFloat16
            ? "a value is NaN or past float16's range of 65504. Try dtype bfloat16 or float32."
            : "the model gave NaN or infinity.");
  }
  EMBANK_ASSIGN_OR_RETURN(
      const std::optional<Entry> earlier,
      Within("cannot write to the store", state_->PutIfAbsent(view, input, entry)));
  return earlier.value_or(entry);
}

absl::Status Store::CheckRoom() const {
  EMBANK_RETURN_IF_ERROR(state_->own->CheckWritable());
  return state_->limit.Check();
}

std::string Store::Problem() const { return state_->own->Problem(); }

absl::Status Store::Sync() const {
  return Within("cannot write to the store", state_->own->Flush());
}

uint64_t Store::BytesOnDisk() const { return state_->own->BytesOfAll(); }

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
  return Within("cannot write to the store", state_->own->WriteCatalog(batch));
}

absl::Status Store::ForgetModel(const std::string& fingerprint) {
  const absl::MutexLock lock(state_->catalog_mutex);
  rocksdb::WriteBatch batch;
  batch.Delete(absl::StrCat(kModelPrefix, fingerprint)).PermitUncheckedError();
  for (const std::string& name : FindModel(fingerprint).value_or(ModelRecord{}).names) {
    if (FindName(name).value_or(NameRecord{}).fingerprint == fingerprint)
      batch.Delete(absl::StrCat(kNamePrefix, name)).PermitUncheckedError();
  }
  return state_->own->WriteCatalog(batch);
}

absl::StatusOr<NameRecord> Store::FindName(std::string_view name) const {
  EMBANK_ASSIGN_OR_RETURN(const std::string text, state_->own->ReadCatalog(kNamePrefix, name));
  return ParseNameRecord(text);
}

absl::StatusOr<ModelRecord> Store::FindModel(std::string_view fingerprint) const {
  EMBANK_ASSIGN_OR_RETURN(const std::string text,
                          state_->own->ReadCatalog(kModelPrefix, fingerprint));
  return ParseModelRecord(text);
}

absl::StatusOr<std::vector<std::string>> Store::Names() const {
  EMBANK_ASSIGN_OR_RETURN(const auto records, state_->own->ListCatalog(kNamePrefix));
  std::vector<std::string> names;
  names.reserve(records.size());
  for (const auto& [name, text] : records) names.push_back(name);
  return names;
}

absl::StatusOr<std::vector<ModelRecord>> Store::Models() const {
  EMBANK_ASSIGN_OR_RETURN(const auto records, state_->own->ListCatalog(kModelPrefix));
  std::vector<ModelRecord> models;
  for (const auto& [fingerprint, text] : records) {
    EMBANK_ASSIGN_OR_RETURN(models.emplace_back(), ParseModelRecord(text));
  }
  return models;
}

StoreFolder& Store::folder() { return state_->own->folder(); }

}  // namespace embank
