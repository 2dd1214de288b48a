#include "server/workers/results.h"

#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "base/status.h"
#include "proto/worker_convert.h"

namespace embank {
namespace {

absl::StatusOr<Entry> TakeEntry(worker::v1::Result& result, const Job& job, int index) {
  if (std::cmp_not_equal(result.entries_size(), job.views.size()))
    return absl::InternalError("the worker sent the wrong number of entries");
  const View& view = job.views[index]->view;
  EMBANK_ASSIGN_OR_RETURN(Entry entry,
                          FromProto(std::move(*result.mutable_entries(index)), view.format));
  if (view.RowsOf(job.input).value_or(entry.rows) != entry.rows)
    return absl::InternalError("the worker sent the wrong number of rows");
  return entry;
}

}  // namespace

void StoreResults(std::span<const std::optional<Job>> jobs, worker::v1::EncodeResponse& response,
                  WorkerPool::Shared& shared) {
  struct OfView {
    const ViewId* id;
    std::vector<NewEntry> entries;
  };
  absl::flat_hash_map<Key, OfView> by_view;
  for (size_t i = 0; worker::v1::Result& result : *response.mutable_results()) {
    const std::optional<Job>& job = jobs[i++];
    for (int view = 0; job && view < std::ssize(job->views); ++view) {
      const ViewId& id = job->views[view]->id;
      by_view.try_emplace(id.hash, OfView{&id})
          .first->second.entries.push_back({.input = job->keys[view].input,
                                            .entry = TakeEntry(result, *job, view),
                                            .missed_at = job->missed_at});
    }
  }
  std::vector<Flights::Ended> ended;
  ended.reserve(jobs.size());
  for (auto& [view, of_view] : by_view) {
    // Nobody gets an entry that the store does not have.
    shared.store.Put(*of_view.id, of_view.entries);
    for (NewEntry& each : of_view.entries) {
      if (each.entry.ok()) ++shared.computed;
      ended.push_back({{view, each.input}, std::move(each.entry)});
    }
  }
  shared.flights.Complete(std::move(ended));
}

void FailJobs(std::span<const Job> jobs, const absl::Status& status, Flights& flights) {
  std::vector<Flights::Ended> ended;
  for (const Job& job : jobs) {
    for (const EntryKey& key : job.keys) ended.push_back({key, status});
  }
  flights.Complete(std::move(ended));
}

}  // namespace embank
