#pragma once

#include <prometheus/histogram.h>

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "base/entry.h"
#include "base/input.h"
#include "base/view.h"
#include "server/core/byte_budget.h"
#include "server/core/flights.h"
#include "server/core/limits.h"
#include "server/core/models.h"
#include "server/workers/worker_pool.h"
#include "base/hash.h"
#include "storage/store.h"

namespace embank {

struct BoundView {
  ModelPtr model;
  View view;
  ViewId id;
};

// The outcomes of consecutive inputs of a request.
struct Page {
  size_t first_input = 0;
  std::vector<std::vector<Outcome>> by_view;
};

// About the most memory that `input` takes under `view`, before anything is known of its tokens.
size_t EstimateEntryBytes(const View& view, const Input& input);

// The core that every way in shares: it finds entries in the store, and has each missing one
// computed once and stored. Thread-safe.
class Bank {
 public:
  struct Request {
    std::vector<BoundView> views;
    std::vector<Input> inputs;
    bool omits_columns = false;  // Then a hit may come without them.
    bool only_stored = false;    // Then a miss fails with NOT_FOUND.
    // If set, sees each hit as it is read, while it is still in the CPU's cache, and may change it.
    std::function<void(size_t view, size_t input, Entry&)> on_hit;
  };

  struct Counters {
    static prometheus::Histogram::BucketBoundaries Seconds() {
      return {0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.25, 1, 2.5, 10, 30, 120};
    }

    std::atomic<int64_t> hits = 0;
    std::atomic<int64_t> misses = 0;
    std::atomic<int64_t> computed = 0;
    std::atomic<int64_t> damaged = 0;
    // Of whole requests.
    prometheus::Histogram seconds_of_hits{Seconds()};
    prometheus::Histogram seconds_with_misses{Seconds()};
  };

  // A replica computes nothing.
  Bank(Store& store, Models& models, WorkerStarter& starter, const Limits& limits, bool is_replica);

  absl::StatusOr<BoundView> Resolve(const ViewOptions& options);

  // Passes on every outcome in order, in one or more pages of bounded size. It fails only if
  // `on_page` does, when cancelled, or if the daemon is too busy.
  absl::Status Get(const Request& request, const IsCancelled& cancelled,
                   const std::function<absl::Status(Page)>& on_page);

  const Counters& counters() const { return counters_; }
  const Store& store() const { return store_; }
  WorkerPool& workers() { return workers_; }

 private:
  using Views = std::vector<BoundView>;

  struct Miss {
    size_t view;
    size_t input;
    Key key;  // Of the input with its context trimmed for the view.
    Flights::Ticket ticket;
  };

  struct Lookup {
    std::span<const Input> inputs;
    size_t bytes = 0;  // About the most that their entries take.
    std::vector<std::vector<Outcome>> by_view;
    std::vector<Miss> misses;
  };

  // Takes as many inputs as fit in a page.
  Lookup StartPage(const Request& request, size_t first_input) const;
  void LookUp(const Request& request, size_t first_input, Lookup& lookup);
  // Why the misses of `request` are not computed, if they are not.
  absl::Status RefusalOfMisses(const Request& request) const;
  absl::Status Compute(const Views& views, Lookup& lookup, const IsCancelled& cancelled);
  // Returns the misses that this call must have computed.
  std::vector<const Miss*> JoinFlights(const Views& views, Lookup& lookup);
  void SubmitJobs(const Views& views, const Lookup& lookup, std::vector<const Miss*> led);
  Job MakeJob(const std::shared_ptr<const Views>& views, std::vector<size_t> wanted, Input input,
              const Key& key);

  Store& store_;
  Models& models_;
  const bool is_replica_;
  Counters counters_;
  Flights flights_;
  Gate queue_gate_;
  ByteBudget miss_budget_;
  std::atomic<size_t> bytes_in_pages_ = 0;
  WorkerPool workers_;  // Last, because its jobs use the rest.
};

}  // namespace embank
