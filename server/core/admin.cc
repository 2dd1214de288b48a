#include "server/core/admin.h"

#include <map>
#include <set>
#include <string>

#include "absl/strings/numbers.h"
#include "base/status.h"
#include "base/text.h"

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
  return response;
}

absl::StatusOr<v1::RemoveResponse> Admin::Remove(const v1::RemoveRequest& request) {
  for (const std::string& id : request.views()) {
    const std::optional<Key> view = KeyFromHex(id);
    if (!view) return Invalid(Quote(id), " is not a view's id.");
    EMBANK_RETURN_IF_ERROR(store_.RemoveView(*view));
  }
  for (const std::string& fingerprint : request.models())
    EMBANK_RETURN_IF_ERROR(models_.ForgetUnlessServed(fingerprint));
  return v1::RemoveResponse();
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
  return response;
}

absl::StatusOr<v1::BackupResponse> Admin::Backup(const v1::BackupRequest& request) {
  EMBANK_ASSIGN_OR_RETURN(const fs::path path, ReadPath(request.path()));
  EMBANK_RETURN_IF_ERROR(store_.Backup(path));
  return v1::BackupResponse();
}

absl::StatusOr<v1::MergeResponse> Admin::Merge(const v1::MergeRequest& request,
                                               const IsCancelled& cancelled) {
  EMBANK_ASSIGN_OR_RETURN(const fs::path path, ReadPath(request.path()));
  EMBANK_ASSIGN_OR_RETURN(const MergeCounts counts, store_.Merge(path, cancelled));
  v1::MergeResponse response;
  response.set_added(counts.added);
  response.set_equal(counts.equal);
  response.set_conflicts(counts.conflicts);
  response.set_damaged(counts.damaged);
  return response;
}

}  // namespace embank
