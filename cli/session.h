#pragma once

#include <memory>
#include <span>
#include <string>

#include "absl/base/thread_annotations.h"
#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "base/view.h"
#include "client/cpp/client.h"
#include "corpus/reader.h"
#include "server/daemon.h"

namespace embank {

struct SessionOptions {
  std::string server;    // If empty, `daemon.store` is used.
  DaemonOptions daemon;  // For when the store is free.
  ViewOptions view;

  // Context is counted in words.
  InputForm form() const {
    return view.level == Level::kWord || view.context > 0 || view.fill_context ? InputForm::kWords
                                                                               : InputForm::kText;
  }
};

// One command's use of one view. With a store, it goes through whichever process has that open, and
// opens it itself when none does, even midway. Thread-safe.
class Session {
 public:
  static absl::StatusOr<std::unique_ptr<Session>> Open(SessionOptions options);

  const RowFormat& format() const { return view_.info.format; }
  size_t context() const { return view_.info.context; }

  absl::StatusOr<Batch> Get(std::span<const Input> inputs, bool want_columns);

 private:
  struct Link {
    std::unique_ptr<Daemon> daemon;
    Client client;
    std::string model;
  };

  Session(SessionOptions options, std::shared_ptr<const Link> link, RemoteView view)
      : options_(std::move(options)), view_(std::move(view)), link_(std::move(link)) {}

  static absl::StatusOr<std::shared_ptr<const Link>> Connect(const SessionOptions& options);
  static absl::StatusOr<std::shared_ptr<const Link>> OpenOrJoinStore(const SessionOptions& options);

  const SessionOptions options_;
  const RemoteView view_;
  absl::Mutex mutex_;
  std::shared_ptr<const Link> link_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace embank
