#include "server/core/admin.h"

#include <map>
#include <set>
#include <string>

#include "absl/strings/numbers.h"
#include "base/status.h"
#include "base/text.h"
#include "server/datasets/dataset_calls.h"
#include "storage/datasets/datasets.h"

namespace embank {
namespace {

bool IsSuperseded(const ViewLines& view, const Store& store) {
  const absl::StatusOr<ModelRecord> known = store.FindModel(ValueOf(view, "model"));
  if (known.ok() && known->description.is_superseded) return true;
  const absl::StatusOr<int> current =
      CurrentRevision({.worker = ValueOf(view, "worker"),
                       .architecture = ValueOf(view, "architecture"),
                       .revision = known.ok() ? known->description.revision : 0});
  int revision = 0;
  return current.ok() && absl::SimpleAtoi(ValueOf(view, "revision"), &revision) &&
         revision < *current;
}

absl::StatusOr<fs::path> ReadPath(const std::string& path) {
  if (!path.starts_with('/')) return Invalid(Quote(path), " is not an absolute path.");
  return AbsolutePath(path);
}

template <typename Ids>
absl::StatusOr<std::vector<Key>> ReadViewIds(const Ids& ids) {
  std::vector<Key> views;
  for (const std::string& id : ids) {
    const std::optional<Key> view = KeyFromHex(id);
    if (!view) return Invalid(Quote(id), " is not a view's id.");
    views.push_back(*view);
  }
  return views;
}

}  // namespace

absl::StatusOr<v1::AddModelResponse> Admin::AddModel(const v1::AddModelRequest& request) {
  const absl::StatusOr<v1::ModelBinding> model =
      request.has_binding() ? models_.AddAgain(request.binding(), request.device())
                            : models_.Add(request.model(), request.working_directory(),
                                          request.dry_run(), request.device());
  // To a client, UNAVAILABLE would mean that the daemon is gone, not that the Hub is.
  if (absl::IsUnavailable(model.status()))
    return absl::FailedPreconditionError(model.status().message());
  EMBANK_RETURN_IF_ERROR(model.status());
  v1::AddModelResponse response;
  response.set_model(absl::StrCat(model->name(), "@", model->fingerprint()));
  *response.mutable_binding() = *model;
  return response;
}

absl::StatusOr<v1::ListResponse> Admin::List(const v1::ListRequest& request,
                                             const IsCancelled& cancelled) {
  std::map<std::string, v1::StoredModel> models;
  EMBANK_ASSIGN_OR_RETURN(const std::vector<ModelRecord> records, store_.Models());
  for (const auto& [description, names] : records) {
    v1::StoredModel& model = models[description.fingerprint];
    model.set_architecture(description.architecture);
    std::set<std::string> plain_names;
    for (const std::string& name : names) plain_names.insert(NameIn(name));
    for (const std::string& name : plain_names) {
      const bool is_current =
          store_.FindName(name).value_or(NameRecord{}).fingerprint == description.fingerprint;
      *(is_current ? model.add_names() : model.add_earlier_names()) = name;
    }
  }
  EMBANK_ASSIGN_OR_RETURN(const std::vector<StoredView> views,
                          store_.Views(!request.omit_entries(), cancelled));
  for (const StoredView& stored : views) {
    const ViewLines lines = ParseCanonicalText(stored.id.canonical_text);
    v1::StoredView& view = *models[ValueOf(lines, "model")].add_views();
    view.set_id(stored.id.Hex());
    view.set_canonical_text(stored.id.canonical_text);
    view.set_entries(stored.entries);
    view.set_bytes(stored.bytes);
    view.set_superseded(IsSuperseded(lines, store_));
    view.set_in_base(stored.is_in_base && !is_replica_);
  }
  v1::ListResponse response;
  for (auto& [fingerprint, model] : models) {
    model.set_fingerprint(fingerprint);
    response.add_models()->Swap(&model);
  }
  EMBANK_RETURN_IF_ERROR(AddDatasets(store_, request, is_replica_, cancelled, response));
  return response;
}

absl::StatusOr<v1::RemoveResponse> Admin::Remove(const v1::RemoveRequest& request,
                                                 const IsCancelled& cancelled) {
  EMBANK_ASSIGN_OR_RETURN(const std::vector<Key> views, ReadViewIds(request.views()));
  for (const Key& view : views) EMBANK_RETURN_IF_ERROR(store_.RemoveView(view));
  for (const std::string& fingerprint : request.models())
    EMBANK_RETURN_IF_ERROR(models_.ForgetUnlessServed(fingerprint));
  Datasets datasets(store_);
  Freed replaced;
  Freed named;
  if (request.replaced_datasets()) {
    EMBANK_ASSIGN_OR_RETURN(replaced, datasets.RemoveReplaced());
  }
  if (!request.datasets().empty()) {
    const std::vector names(request.datasets().begin(), request.datasets().end());
    EMBANK_ASSIGN_OR_RETURN(named, datasets.Remove(names, cancelled));
  }
  v1::RemoveResponse response;
  response.set_entries(named.entries);
  response.set_bytes(named.bytes + replaced.bytes);
  return response;
}

absl::StatusOr<v1::VerifyResponse> Admin::Verify(const v1::VerifyRequest& request,
                                                 const IsCancelled& cancelled) {
  EMBANK_ASSIGN_OR_RETURN(const std::vector<VerifiedView> views,
                          store_.Verify(request.drop(), cancelled));
  v1::VerifyResponse response;
  for (const VerifiedView& verified : views) {
    v1::VerifiedView& view = *response.add_views();
    view.set_id(verified.id.Hex());
    view.set_entries(verified.entries);
    view.set_damaged(verified.damaged);
    view.set_damaged_tables(verified.has_damaged_tables);
    view.set_recovered(verified.recovered);
  }
  EMBANK_ASSIGN_OR_RETURN(const std::vector<DatasetFile> files,
                          Datasets(store_).Verify(request.drop(), cancelled));
  for (const DatasetFile& file : files) {
    if (!file.is_replaced)
      *(file.dataset.ok() ? response.add_datasets() : response.add_damaged_datasets()) = file.name;
  }
  return response;
}

absl::StatusOr<v1::BackupResponse> Admin::Backup(const v1::BackupRequest& request,
                                                 const IsCancelled& cancelled) {
  EMBANK_ASSIGN_OR_RETURN(const fs::path path, ReadPath(request.path()));
  EMBANK_RETURN_IF_ERROR(store_.Backup(path, cancelled));
  return v1::BackupResponse();
}

absl::StatusOr<v1::MergeResponse> Admin::Merge(const v1::MergeRequest& request,
                                               const IsCancelled& cancelled) {
  EMBANK_ASSIGN_OR_RETURN(const fs::path path, ReadPath(request.path()));
  EMBANK_ASSIGN_OR_RETURN(const std::vector<Key> views, ReadViewIds(request.views()));
  if (request.dataset().empty() && !views.empty()) return Invalid("views go only with a dataset.");
  EMBANK_ASSIGN_OR_RETURN(const MergeCounts counts,
                          request.dataset().empty()
                              ? store_.Merge(path, cancelled)
                              : store_.MergeDataset(path, request.dataset(), views, cancelled));
  v1::MergeResponse response;
  response.set_added(counts.added);
  response.set_equal(counts.equal);
  response.set_conflicts(counts.conflicts);
  response.set_damaged(counts.damaged);
  for (const std::string& name : counts.datasets) response.add_datasets(name);
  for (const std::string& name : counts.conflicting_datasets)
    response.add_conflicting_datasets(name);
  for (const std::string& name : counts.damaged_datasets) response.add_damaged_datasets(name);
  return response;
}

}  // namespace embank
