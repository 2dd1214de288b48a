// How jobs end.

#pragma once

#include <optional>
#include <span>

#include "absl/status/status.h"
#include "embank/worker/v1/worker.pb.h"
#include "server/workers/model_queue.h"
#include "server/workers/worker_pool.h"

namespace embank {

// Stores the entries of `response` in one write for each view, and then completes their flights.
// `jobs` has one for each result.
void StoreResults(std::span<const std::optional<Job>> jobs, worker::v1::EncodeResponse& response,
                  WorkerPool::Shared& shared);

void FailJobs(std::span<const Job> jobs, const absl::Status& status, Flights& flights);

}  // namespace embank
