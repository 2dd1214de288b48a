#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/base/thread_annotations.h"
#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "base/file.h"
#include "base/model_description.h"
#include "model/hub.h"
#include "server/python_model.h"
#include "storage/store.h"

namespace embank {

struct ServedModel {
  std::string name;
  // An absolute path, a Hub name with its commit, or "python:" and the rest. Empty once the name
  // stands for other contents.
  std::string source;
  ModelDescription description;
  int revision = 0;  // Of its architecture.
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
class Models {
 public:
  Models(Store& store, WorkerStarter& starter, DownloadObserver observer);

  // `argument` is [NAME=]SOURCE[@FINGERPRINT], where SOURCE is a folder, a Hub name or a model in
  // Python. A model whose files are gone is served as the store remembers it. A dry run changes no
  // name and no store: its model is found by fingerprint alone, and has only what is stored.
  absl::StatusOr<ModelPtr> Add(const std::string& argument, const fs::path& working_directory,
                               bool is_dry_run = false);

  // Adds every model that the store remembers.
  absl::Status AddRemembered();

  // Without a fingerprint, `name` stands for what its folder holds now.
  absl::StatusOr<ModelPtr> Find(std::string_view name);

  std::vector<std::string> PinnedNames() const;

  // Makes the store forget a model. One that is served may get new entries, so it stays.
  absl::Status ForgetUnlessServed(const std::string& fingerprint);

  // The folder to load `model` from. It is downloaded if need be, for as long as `wanted` holds.
  absl::StatusOr<fs::path> Locate(const ServedModel& model,
                                  const std::function<bool()>& wanted) const;

 private:
  // What a name would stand for. Nothing changes until it is served.
  struct Candidate {
    std::string name;
    NameRecord latest;
    ModelDescription description;
    std::optional<PythonSource> python;
  };

  absl::StatusOr<Candidate> Open(const std::string& alias, const std::string& source,
                                 const fs::path& working_directory);
  absl::StatusOr<Candidate> OpenFolder(const std::string& name, const fs::path& folder) const;
  absl::StatusOr<Candidate> OpenHub(const std::string& name, const std::string& origin) const;
  absl::StatusOr<Candidate> OpenPython(const std::string& name, const std::string& origin,
                                       const fs::path& working_directory);
  absl::StatusOr<Candidate> OpenRemembered(const std::string& name) const;
  absl::StatusOr<ModelPtr> Serve(const absl::StatusOr<Candidate>& candidate);
  absl::StatusOr<ModelPtr> FindLatest(const std::string& name) const;
  absl::StatusOr<ModelPtr> FindPinned(const PinnedName& pinned) const;
  // Null if no name stands for it.
  ModelPtr FindServed(const std::string& fingerprint) const;
  // What the name stood for before it came to stand for `fingerprint_now`.
  absl::StatusOr<ModelPtr> FindEarlier(const PinnedName& pinned,
                                       const std::string& fingerprint_now) const;

  Store& store_;
  WorkerStarter& starter_;
  const DownloadObserver observer_;
  absl::Mutex describing_mutex_;
  absl::Time described_at_ ABSL_GUARDED_BY(describing_mutex_);
  std::map<std::string, Candidate> described_ ABSL_GUARDED_BY(describing_mutex_);
  mutable absl::Mutex mutex_;
  std::map<std::string, ModelPtr> by_name_ ABSL_GUARDED_BY(mutex_);
  std::map<std::string, ModelPtr> of_dry_runs_ ABSL_GUARDED_BY(mutex_);  // By fingerprint.
  // A folder's name is its absolute path; clients may also spell it as the operator did.
  std::map<std::string, std::string> spellings_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace embank
