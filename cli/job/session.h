#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "absl/base/thread_annotations.h"
#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "cli/job/models.h"
#include "cli/job/store_link.h"
#include "cli/job/view_plan.h"

namespace embank {

struct SessionOptions {
  std::vector<std::string> servers;  // If there are none, `daemon.store` is used.
  DaemonOptions daemon;              // For when the store is free.
  ViewFlags views;
  bool is_dry_run = false;  // Only what is stored will be asked for.

  absl::Status CheckHasTarget() const;
  // For `what` only the owner of a store may do.
  absl::Status CheckHasStore(std::string_view what) const;
};

// Whether a view is asked for lists of words, and not for texts. Context is counted in words.
inline bool TakesWords(const ViewInfo& view) {
  return view.format.level == Level::kWord || view.context > 0;
}

// One command's use of some views. With a store, it opens that itself when no other process has it,
// even midway. Thread-safe.
class Session {
 public:
  static absl::StatusOr<std::unique_ptr<Session>> Open(SessionOptions options,
                                                       std::span<const PlannedView> plan);

  // In the plan's order.
  const std::vector<RemoteView>& views() const { return views_; }
  // How many models the daemon loads at once; 0 if any number.
  int max_loaded() const { return max_loaded_; }

  absl::StatusOr<std::vector<Batch>> Get(std::span<const RemoteView> views,
                                         std::span<const Input> inputs, const GetOptions& options);

  absl::StatusOr<RemoteView> MakeView(ViewOptions options);
  // Only with a store. It runs `work` again if the process that it went through has left meanwhile.
  absl::Status Administer(absl::FunctionRef<absl::Status(const AdminClient&)> work);

  // If the store is this process's, waits until every entry is on disk.
  absl::Status Sync();

 private:
  struct Link {
    bool HasLostItsDaemon(const absl::StatusOr<std::vector<Batch>>& reply) const;

    StoreLink store;
    std::string instance;  // Of the daemon that has been given the models.
  };

  explicit Session(SessionOptions options)
      : options_(std::move(options)), models_(options_.daemon, options_.is_dry_run) {}

  absl::Status Connect() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  // A new one, if the present one is `failed`.
  absl::StatusOr<std::shared_ptr<const Link>> LinkAfter(const std::shared_ptr<const Link>& failed);
  absl::StatusOr<StoreLink> ConnectToServer() const;
  absl::StatusOr<StoreLink> ConnectToStore() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::Status Resolve(std::span<const PlannedView> plan, const StoreLink& link);

  const SessionOptions options_;
  std::vector<RemoteView> views_;
  int max_loaded_ = 0;
  absl::Mutex mutex_;
  JobModels models_ ABSL_GUARDED_BY(mutex_);
  std::shared_ptr<const Link> link_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace embank
