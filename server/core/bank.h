#pragma once

#include <prometheus/histogram.h>

#include <atomic>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "absl/time/clock.h"
#include "absl/time/time.h"
#include "embank/v1/embank.pb.h"
#include "server/core/admin.h"
#include "server/core/flights.h"
#include "server/core/limits.h"
#include "server/core/models.h"
#include "server/core/request.h"
#include "server/core/semaphore.h"
#include "server/reading/copy_threads.h"
#include "server/workers/worker_pool.h"

namespace embank {

// Tells for how long a daemon has had no client. Thread-safe.
class Usage {
 public:
  // The daemon is in use for as long as the result lives.
  std::shared_ptr<void> Hold();
  absl::Duration UnusedFor() const;

 private:
  std::atomic<int> holds_ = 0;
  std::atomic<int64_t> last_release_nanos_ = absl::GetCurrentTimeNanos();
};

// Whose a socket is. Only the store's owner may name models, learn a data set's texts, and use the
// AdminService.
enum class Access { kClient, kOwner };

// The core that every way in shares: it resolves requests, and holds what their readers, Hits and
// PageReader, have in common. Thread-safe.
class Bank {
 public:
  struct Counters {
    static prometheus::Histogram::BucketBoundaries Seconds() {
      return {0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.25, 1, 2.5, 10, 30, 120};
    }

    std::atomic<int64_t> hits = 0;
    std::atomic<int64_t> misses = 0;
    std::atomic<int64_t> damaged = 0;
    // Of whole requests.
    prometheus::Histogram seconds_of_hits{Seconds()};
    prometheus::Histogram seconds_with_misses{Seconds()};
  };

  // A replica computes nothing.
  Bank(Store& store, Models& models, WorkerStarter& starter, const Limits& limits, bool is_replica,
       std::string local_socket);

  absl::StatusOr<BoundView> Resolve(const ViewOptions& options);
  absl::StatusOr<BoundView> Resolve(const v1::View& view, Access access);
  // Also checks its size.
  absl::StatusOr<ResolvedRequest> Resolve(const v1::GetRequest& request, Access access);

  absl::StatusOr<v1::ResolveViewResponse> ResolveView(const v1::ResolveViewRequest& request,
                                                      Access access);
  v1::GetStatusResponse GetStatus() const;

  // False while the daemon starts and stops.
  bool is_ready() const { return is_ready_; }
  void set_ready(bool is_ready) { is_ready_ = is_ready; }

  bool is_replica() const { return is_replica_; }
  Store& store() { return store_; }
  Admin& admin() { return admin_; }
  const Counters& counters() const { return counters_; }
  Limiter& shared_memory() { return shared_memory_; }
  Usage& usage() { return usage_; }
  Health& worker_health() { return workers_.health(); }

 private:
  friend class Hits;
  friend class PageReader;

  Store& store_;
  Models& models_;
  const bool is_replica_;
  const std::string local_socket_;
  const std::string instance_;
  const absl::Time start_ = absl::Now();
  std::atomic<bool> is_ready_ = false;
  Admin admin_;
  Usage usage_;
  Counters counters_;

  Limiter shared_memory_;
  Limiter waiting_requests_;
  Semaphore miss_bytes_;
  std::atomic<size_t> bytes_in_pages_ = 0;
  CopyThreads copy_threads_;
  Flights flights_;
  WorkerPool workers_;  // Last, because its jobs use the rest.
};

}  // namespace embank
