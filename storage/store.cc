#include "storage/store.h"

#include <optional>
#include <utility>

#include "absl/time/clock.h"
#include "base/status.h"
#include "base/system/log.h"
#include "storage/datasets/entry_import.h"
#include "storage/located_entries.h"
#include "storage/mending.h"
#include "storage/store_state.h"

namespace embank {

Store::State::State(std::unique_ptr<Database> own, std::unique_ptr<Database> base,
                    const StoreOptions& options)
    : own(std::move(own)),
      base(std::move(base)),
      max_views(options.max_views),
      own_datasets(this->own->folder().held()),
      limit(*this->own, options.max_bytes),
      pacer(*this->own),
      fault_recovery(*this->own, options.on_problem) {
  if (this->base != nullptr) base_datasets.emplace(this->base->folder().held());
}

absl::StatusOr<std::shared_ptr<void>> Store::State::AwaitTurnToImport(const ShouldStop& stop) {
  while (!import_mutex.try_lock()) {
    if (stop && stop()) return absl::CancelledError("it was stopped while another import ran");
    absl::SleepFor(absl::Milliseconds(10));
  }
  std::shared_ptr<void> turn(nullptr, [this](void*) { import_mutex.unlock(); });
  EMBANK_RETURN_IF_ERROR(EntryImport::UndoUnfinished(*this));
  return turn;
}

absl::Status Store::State::ImportCatalog(const Database& source) {
  return ImportLines(source.catalog().List(""));
}

absl::Status Store::State::ImportModels(const Database& source,
                                        const std::set<std::string>& fingerprints) {
  CatalogEntries lines;
  for (const auto& [fingerprint, text] : source.catalog().List(kModelPrefix)) {
    if (fingerprints.contains(fingerprint)) lines[absl::StrCat(kModelPrefix, fingerprint)] = text;
  }
  for (const auto& [name, text] : source.catalog().List(kNamePrefix)) {
    EMBANK_ASSIGN_OR_RETURN(const NameRecord record, ParseNameRecord(text));
    if (!fingerprints.contains(record.fingerprint)) continue;
    lines[absl::StrCat(kNamePrefix, name)] = text;
    // It may have lost its name to a model that stays behind.
    lines.try_emplace(absl::StrCat(kNamePrefix, NameIn(name)), text);
  }
  return ImportLines(lines);
}

absl::Status Store::State::ImportLines(const CatalogEntries& lines) {
  const absl::MutexLock lock(catalog_mutex);
  CatalogEntries imported;
  for (const auto& [key, theirs] : lines) {
    // A view's line comes with its first entry.
    if (key == kGenerationKey || key.starts_with(kViewPrefix)) continue;
    const absl::StatusOr<std::string> ours = own->catalog().Find("", key);
    if (!ours.ok()) {
      imported[key] = theirs;
    } else if (key.starts_with(kModelPrefix)) {
      EMBANK_ASSIGN_OR_RETURN(ModelRecord model, ParseModelRecord(*ours));
      EMBANK_ASSIGN_OR_RETURN(ModelRecord other, ParseModelRecord(theirs));
      model.names.merge(other.names);
      imported[key] = Serialize(model, *ours);
    }
  }
  return own->catalog().Put(imported);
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
    if (const std::string problem = base->Problem(); !problem.empty()) LogWarning(problem);
  }
  EMBANK_ASSIGN_OR_RETURN(StoreFolder folder, StoreFolder::Lock(path));
  EMBANK_ASSIGN_OR_RETURN(std::unique_ptr own, Database::Open(std::move(folder), rocks));
  auto state = std::make_unique<State>(std::move(own), std::move(base), options);
  // These may have to wait for the state's threads.
  state->own->catalog().Save();
  RecoverLeftovers(*state->own);
  if (const absl::Status undone = EntryImport::UndoUnfinished(*state); !undone.ok())
    LogWarning(undone.message());
  state->own_datasets.Tidy();
  if (state->base != nullptr) EMBANK_RETURN_IF_ERROR(state->ImportCatalog(*state->base));
  return std::unique_ptr<Store>(new Store(std::move(state)));
}

Store::Store(std::unique_ptr<State> state) : state_(std::move(state)) {}

Store::~Store() = default;

absl::StatusOr<Entry> Store::Find(const ViewId& view, const Key& input) const {
  absl::Status failure = absl::NotFoundError("");
  for (const Database* database : {state_->own.get(), state_->base.get()}) {
    const FamilyPtr family = database == nullptr ? nullptr : database->FindFamily(view.hash);
    if (family == nullptr) continue;
    absl::StatusOr<Entry> entry = database->Read(*family, input);
    if (entry.ok()) return entry;
    if (absl::IsNotFound(failure)) failure = entry.status();
  }
  return failure;
}

LocatedEntries Store::Locate(const ViewId& view, const RowFormat& format,
                             std::span<const Key> inputs, bool needs_all) const {
  LocatedEntries located(view.hash, format, inputs, state_->read_ahead);
  const FamilyPtr shared = state_->base == nullptr ? nullptr : state_->base->FindFamily(view.hash);
  located.Search(state_->own->FindFamily(view.hash), needs_all && shared == nullptr);
  located.Search(shared, needs_all);
  return located;
}

absl::Status Store::CheckRoom() const {
  EMBANK_RETURN_IF_ERROR(state_->own->CheckRoom());
  return state_->limit.Check();
}

std::string Store::Problem() const { return state_->own->Problem(); }

absl::Status Store::Sync() const {
  const absl::Status status = state_->own->Flush();
  return Within("cannot write to the store", status.ok() ? state_->own->CheckInPlace() : status);
}

uint64_t Store::BytesOnDisk() const { return state_->own->BytesOfAll(); }

absl::Status Store::Remember(const std::string& name, const NameRecord& latest,
                             const ModelDescription& model) {
  const absl::MutexLock lock(state_->catalog_mutex);
  CatalogTable& catalog = state_->own->catalog();
  ModelRecord record = FindModel(model.fingerprint).value_or(ModelRecord{});
  if (record.description == model && FindName(name).value_or(NameRecord{}) == latest)
    return absl::OkStatus();
  record.description = model;
  record.names.insert(name);
  const std::string earlier = catalog.Find(kModelPrefix, model.fingerprint).value_or("");
  return Within(
      "cannot write to the store",
      catalog.Put({{absl::StrCat(kModelPrefix, model.fingerprint), Serialize(record, earlier)},
                   {absl::StrCat(kNamePrefix, name), Serialize(latest)}}));
}

absl::Status Store::ForgetModel(const std::string& fingerprint) {
  const absl::MutexLock lock(state_->catalog_mutex);
  std::vector<std::string> keys = {absl::StrCat(kModelPrefix, fingerprint)};
  const ModelRecord model = FindModel(fingerprint).value_or(ModelRecord{});
  for (const std::string& name : model.names) {
    if (FindName(name).value_or(NameRecord{}).fingerprint == fingerprint)
      keys.push_back(absl::StrCat(kNamePrefix, name));
  }
  state_->own->catalog().Erase(keys);
  return absl::OkStatus();
}

absl::StatusOr<NameRecord> Store::FindName(std::string_view name) const {
  EMBANK_ASSIGN_OR_RETURN(const std::string text, state_->own->catalog().Find(kNamePrefix, name));
  return ParseNameRecord(text);
}

absl::StatusOr<ModelRecord> Store::FindModel(std::string_view fingerprint) const {
  EMBANK_ASSIGN_OR_RETURN(const std::string text,
                          state_->own->catalog().Find(kModelPrefix, fingerprint));
  return ParseModelRecord(text);
}

absl::StatusOr<std::vector<std::string>> Store::Names() const {
  std::vector<std::string> names;
  for (const auto& [name, text] : state_->own->catalog().List(kNamePrefix)) names.push_back(name);
  return names;
}

absl::StatusOr<std::vector<ModelRecord>> Store::Models() const {
  std::vector<ModelRecord> models;
  for (const auto& [fingerprint, text] : state_->own->catalog().List(kModelPrefix)) {
    EMBANK_ASSIGN_OR_RETURN(models.emplace_back(), ParseModelRecord(text));
  }
  return models;
}

ViewId Store::IdOf(const Key& view) const {
  const ViewId id = state_->own->IdOf(view);
  return id.canonical_text.empty() && state_->base != nullptr ? state_->base->IdOf(view) : id;
}

StoreFolder& Store::folder() { return state_->own->folder(); }

}  // namespace embank
