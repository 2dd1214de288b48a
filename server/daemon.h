#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "base/model.h"
#include "base/system/file.h"
#include "net/credentials.h"
#include "server/core/limits.h"
#include "server/workers/worker_starter.h"
#include "storage/store.h"

namespace embank {

struct DaemonOptions {
  fs::path store;  // If empty, the daemon is a read-only replica of `storage.base`, if any.
  StoreOptions storage;
  std::vector<std::string> models;
  bool serves_remembered = true;    // Without `models`: those that the store remembers.
  std::vector<std::string> listen;  // Besides the store's own socket.
  std::string http;                 // If set, HOST:PORT for OpenAI's API.
  std::string metrics;              // Likewise, for metrics and probes.
  SecurityOptions security;         // Of its ports, and towards remote workers.
  Limits limits;
  WorkerOptions worker;
  DownloadObserver on_download;
};

// The process that has a store open, as it has announced itself. After a crash, it is gone.
struct DaemonInfo {
  std::string address;      // Empty if the store has been copied or moved since.
  std::string description;  // "process 12 on host ada".
  bool is_on_this_host = false;
};

// An open store and everything that serves it. `embank serve` is one, and so is any other command
// that finds the store free.
class Daemon {
 public:
  // ABORTED if another process has the store open.
  static absl::StatusOr<std::unique_ptr<Daemon>> Start(const DaemonOptions& options);

  // These three tell whether to start one, and open nothing. The first fails unless `store` is a
  // store that this version can open: with NOT_FOUND if Start would make one.
  static absl::Status CheckStore(const fs::path& store);
  static std::optional<DaemonInfo> Find(const fs::path& store);
  // Whether `store` is a backup that other hosts may be reading, so it should be only a base.
  static bool IsUntouchedBackup(const fs::path& store);

  // Gives the calls in progress a few seconds, stops the worker, and closes the store.
  ~Daemon();

  // The store's own socket comes last.
  std::vector<std::string> Addresses() const;
  // Each is empty if it has no such port.
  std::string HttpUrl() const;
  std::string MetricsUrl() const;
  std::vector<std::string> ModelNames() const;
  absl::Duration UnusedFor() const;

  // Waits until every entry is on disk.
  absl::Status Sync() const;

 private:
  struct Parts;

  explicit Daemon(std::unique_ptr<Parts> parts);

  std::unique_ptr<Parts> parts_;
};

}  // namespace embank
