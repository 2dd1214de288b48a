#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/base/thread_annotations.h"
#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "base/model.h"
#include "base/system/file.h"
#include "embank/v1/admin.pb.h"
#include "model/hub/hub.h"
#include "server/core/model_opener.h"
#include "server/workers/python_model.h"
#include "storage/store.h"

namespace embank {

struct ServedModel {
  std::string name;
  // An absolute path, a Hub name with its commit, or "python:" and the rest. Empty if no files are
  // known to have these contents any more.
  std::string source;
  ModelDescription description;
  int revision = 0;  // Of the code that computes it.
  // Only if the operator has named it: a store's word is not enough to run code.
  std::optional<PythonSource> python;

  std::string PinnedName() const { return name + "@" + description.fingerprint; }
};
using ModelPtr = std::shared_ptr<const ServedModel>;

// Of the code that computes `model` in this version.
absl::StatusOr<int> CurrentRevision(const ModelDescription& model);

// The error for a miss under a fingerprint that no files have any more.
absl::Status ModelHasChanged(const ServedModel& model);

// The models that the operator has named: the only ones that clients can use. Thread-safe.
//
// A name stands for the model that it was last given to. The earlier ones are still served, because
// other jobs may be using them: by their fingerprints, and by the `view_name` of their bindings.
// The store remembers where each of those came from, under that view name.
class Models {
 public:
  Models(Store& store, WorkerStarter& starter, DownloadObserver observer);

  // `argument` is [NAME=]SOURCE[@FINGERPRINT], where SOURCE is a folder, a Hub name or a model in
  // Python. A model whose files are gone is served as the store remembers it. A dry run changes no
  // name and no store: its model is found by fingerprint alone, and has only what is stored.
  // `device` is as in AddModelRequest.
  absl::StatusOr<v1::ModelBinding> Add(const std::string& argument,
                                       const fs::path& working_directory, bool is_dry_run = false,
                                       std::string_view device = "");

  // Serves what an earlier daemon gave to a job, and takes the name from no other model. For a
  // binding that has only a name, it returns the binding of what that name stands for.
  absl::StatusOr<v1::ModelBinding> AddAgain(const v1::ModelBinding& binding,
                                            std::string_view device);

  // Adds every model that the store remembers.
  absl::Status AddRemembered();

  // If `name` is pinned to a model that is not served, and the store remembers where that came
  // from, serves it by its fingerprint. This names a model, so only the store's owner may ask.
  void Recall(std::string_view name);

  // Without a fingerprint, `name` stands for what its folder holds now.
  absl::StatusOr<ModelPtr> Find(std::string_view name);

  std::vector<std::string> PinnedNames() const;

  // Makes the store forget a model. One that is served may get new entries, so it stays.
  absl::Status ForgetUnlessServed(const std::string& fingerprint);

  // The folder to load `model` from. It is downloaded if need be, for as long as `wanted` holds.
  absl::StatusOr<fs::path> Locate(const ServedModel& model,
                                  const std::function<bool()>& wanted) const;

 private:
  absl::StatusOr<ModelPtr> Serve(const absl::StatusOr<OpenedModel>& opened);
  // Unless the name is served already.
  void ServeAsRemembered(const std::string& name);
  // Stops serving what the store has just marked so.
  void DropSuperseded();
  // Returns what `view_name` then stands for.
  ModelPtr Bind(const std::string& view_name, ModelPtr model) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  // For a store that has lost the model of `binding`.
  absl::StatusOr<ModelPtr> Reopen(const v1::ModelBinding& binding);

  bool IsServed(const std::string& name) const;
  absl::StatusOr<ModelPtr> FindLatest(const std::string& name) const;
  absl::StatusOr<ModelPtr> FindPinned(const PinnedName& pinned) const;
  // Any with that fingerprint, or null. It prefers one that can compute, and then one of that name.
  ModelPtr FindServed(const PinnedName& pinned) const;
  // What the name stood for before it came to stand for `fingerprint_now`.
  absl::StatusOr<ModelPtr> FindEarlier(const PinnedName& pinned,
                                       const std::string& fingerprint_now) const;
  // Jobs may have named several folders of equal contents, and any of those may change.
  std::optional<fs::path> FindIntactCopy(const ServedModel& model) const;

  Store& store_;
  const WorkerStarter& starter_;
  ModelOpener opener_;
  // Held from reading a name in the store until it is changed both there and here.
  absl::Mutex naming_mutex_ ABSL_ACQUIRED_BEFORE(mutex_);
  mutable absl::Mutex mutex_;
  std::map<std::string, ModelPtr> by_view_name_ ABSL_GUARDED_BY(mutex_);
  std::map<std::string, std::string> view_names_ ABSL_GUARDED_BY(mutex_);  // By name.
  std::map<std::string, ModelPtr> of_dry_runs_ ABSL_GUARDED_BY(mutex_);    // By fingerprint.
  // A folder's name is its absolute path; clients may also spell it as the operator did.
  std::map<std::string, std::string> spellings_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace embank
