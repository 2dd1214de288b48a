#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>

#include "absl/base/thread_annotations.h"
#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "absl/time/time.h"
#include "base/model.h"
#include "base/system/file.h"
#include "model/hub/hub.h"
#include "server/workers/python_model.h"
#include "storage/store.h"

namespace embank {

// What a name would stand for. Nothing changes until it is served.
struct OpenedModel {
  std::string name;
  NameRecord record;
  ModelDescription description;
  std::optional<PythonSource> python;
  // Set if it was found through what the name stood for, which may have changed since.
  std::optional<NameRecord> found_through;
  std::set<std::string> unused_heads;
  bool has_new_fingerprint = false;  // Of a model in Python: as in worker.proto.
};

// Learns what a folder, a Hub name or a model in Python holds. It changes the store only to mark
// the models that the first release misread. Thread-safe.
class ModelOpener {
 public:
  ModelOpener(Store& store, WorkerStarter& starter, DownloadObserver observer);

  // Without `alias`, `source` may be a name that the store remembers. A Hub model whose name
  // `is_served` keeps its commit.
  absl::StatusOr<OpenedModel> Open(const std::string& alias, const std::string& source,
                                   const fs::path& working_directory,
                                   absl::FunctionRef<bool(const std::string& name)> is_served);

  // As the store remembers it, with no look at any file unless the first release described it.
  absl::StatusOr<OpenedModel> OpenRemembered(const std::string& name) const;

  // The same, for any record of the store.
  absl::StatusOr<OpenedModel> Describe(const std::string& name, const NameRecord& record) const;

  absl::StatusOr<OpenedModel> OpenFolder(const std::string& name, const fs::path& folder) const;

  // Unless the cache has it with that fingerprint, and for as long as `wanted` holds.
  absl::StatusOr<fs::path> Download(const HubName& name, const std::string& fingerprint,
                                    const std::function<bool()>& wanted) const;

 private:
  absl::StatusOr<OpenedModel> OpenHub(const std::string& name, const std::string& origin,
                                      bool is_served) const;
  absl::StatusOr<OpenedModel> OpenPython(const std::string& name, const std::string& origin,
                                         const fs::path& working_directory);
  // `now` is what `origin` has turned out to hold.
  void SupersedeMisread(const std::string& origin, const absl::StatusOr<OpenedModel>& now) const;

  Store& store_;
  WorkerStarter& starter_;
  const DownloadObserver observer_;
  absl::Mutex describing_mutex_;
  absl::Time described_at_ ABSL_GUARDED_BY(describing_mutex_);
  std::map<std::string, OpenedModel> described_ ABSL_GUARDED_BY(describing_mutex_);
};

// Only if nothing is there: whatever is there may be another model.
bool IsGone(const fs::path& folder);

}  // namespace embank
