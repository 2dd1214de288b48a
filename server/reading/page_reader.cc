#include "server/reading/page_reader.h"

#include <algorithm>
#include <ranges>
#include <tuple>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "base/status.h"
#include "storage/located_entries.h"

namespace embank {
namespace {

constexpr size_t kPageBytes = size_t{64} << 20;
// A client that reads slowly holds its page. Once many do, nobody waits, but new pages are small.
constexpr size_t kBytesInAllPages = size_t{2} << 30;
constexpr size_t kSmallPageBytes = size_t{1} << 20;
constexpr size_t kPageInputs = 4096;

size_t EstimateBytes(const View& view, const Input& input) {
  return InputBytes(input) + EstimateEntryBytes(view, input);
}

bool MayBeTruncated(const Input& input, const BoundView& bound) {
  if (bound.view.overflow != Overflow::kTruncate) return false;
  // A model in Python may tokenize in any way.
  return bound.model->description.worker == kPythonWorker ||
         MayBeLonger(input, bound.view.prompt, bound.view.max_tokens);
}

// What passes by itself is no input's fault, so the client should ask again.
absl::Status CheckNotBusy(const Page& page) {
  for (const std::vector<Outcome>& outcomes : page.by_view) {
    for (const Outcome& outcome : outcomes) {
      if (IsBusy(outcome.entry.status())) return outcome.entry.status();
    }
  }
  return absl::OkStatus();
}

// A damaged entry is computed again.
bool IsMiss(const absl::Status& status) {
  return absl::IsNotFound(status) || absl::IsDataLoss(status);
}

absl::Status Cancelled() { return absl::CancelledError("the call was cancelled"); }

}  // namespace

size_t EstimateEntryBytes(const View& view, const Input& input) {
  const size_t most_tokens =
      std::max(view.max_tokens, view.overflow == Overflow::kWindow ? kMaxWindowedTokens : 0);
  const size_t rows = view.RowsOf(input).value_or(std::min(OwnBytes(input) + 2, most_tokens));
  return std::min(rows * view.format.BytesPerRow(), kMaxEntryBytes);
}

absl::StatusOr<Page> PageReader::Next() {
  if (std::exchange(has_started_, true) && cancelled_()) return Cancelled();
  Page page{.first_input = next_input_};
  EMBANK_RETURN_IF_ERROR(TakeInputs());
  looked_up_at_ = bank_.store_.Now();
  std::vector<Miss> misses = LookUp(page);
  if (!misses.empty()) {
    if (const absl::Status refusal = CheckMayCompute(); refusal.ok()) {
      has_computed_ = true;
      EMBANK_RETURN_IF_ERROR(Compute(misses, page));
    } else {
      for (const Miss& miss : misses) page.by_view[miss.view][miss.input].entry = refusal;
    }
  }
  EMBANK_RETURN_IF_ERROR(CheckNotBusy(page));
  return page;
}

std::span<const Input> PageReader::InputsOf(size_t view) const {
  if (request_.rows) return rows_.at(InputRule::Of(request_.views[view].view));
  return std::span(request_.inputs).subspan(first_input_, next_input_ - first_input_);
}

absl::Status PageReader::TakeInputs() {
  bank_.bytes_in_pages_ -= std::exchange(page_bytes_, 0);
  const size_t most_bytes = bank_.bytes_in_pages_ < kBytesInAllPages ? kPageBytes : kSmallPageBytes;
  first_input_ = next_input_;
  if (request_.rows) {
    for (const BoundView& bound : request_.views) rows_[InputRule::Of(bound.view)].clear();
  }
  size_t bytes = 0;
  while (next_input_ < std::min(request_.size(), first_input_ + kPageInputs) &&
         bytes < most_bytes) {
    for (auto& [rule, inputs] : rows_) {
      const Selection& rows = *request_.rows;  // NOLINT(bugprone-unchecked-optional-access)
      EMBANK_ASSIGN_OR_RETURN(inputs.emplace_back(),
                              InputAt(*rows.dataset, rows.positions[next_input_], rule));
    }
    ++next_input_;
    for (size_t view = 0; view < request_.views.size(); ++view)
      bytes += EstimateBytes(request_.views[view].view, InputsOf(view).back());
  }
  bank_.bytes_in_pages_ += page_bytes_ = bytes;
  return absl::OkStatus();
}

std::vector<PageReader::Miss> PageReader::LookUp(Page& page) const {
  std::vector<Miss> misses;
  for (size_t view = 0; view < request_.views.size(); ++view) {
    const BoundView& bound = request_.views[view];
    const std::span inputs = InputsOf(view);
    const std::span keys = std::span(request_.keys[view]).subspan(page.first_input, inputs.size());
    std::vector<absl::StatusOr<Entry>> entries = FindEach(bound, inputs, keys);
    std::vector<Outcome>& outcomes = page.by_view.emplace_back();
    outcomes.reserve(inputs.size());
    for (size_t input = 0; input < inputs.size(); ++input) {
      absl::StatusOr<Entry>& entry = entries[input];
      if (absl::Status refusal = RefusePadding(inputs[input], bound); !refusal.ok())
        entry = std::move(refusal);
      const bool hit = entry.ok();
      if (IsMiss(entry.status())) {
        if (absl::IsDataLoss(entry.status())) ++bank_.counters_.damaged;
        // What is stored has passed this check, so hits skip it.
        const std::optional<Input> trimmed = TrimContext(inputs[input], bound.view);
        if (absl::Status refusal = CheckInputFor(bound, trimmed ? *trimmed : inputs[input]);
            refusal.ok()) {
          misses.push_back({.view = view, .input = input, .key = keys[input]});
        } else {
          entry = std::move(refusal);
        }
      }
      outcomes.push_back({.entry = std::move(entry), .hit = hit});
    }
    bank_.counters_.hits += std::ranges::count(outcomes, true, &Outcome::hit);
  }
  bank_.counters_.misses += std::ssize(misses);
  return misses;
}

std::vector<absl::StatusOr<Entry>> PageReader::FindEach(const BoundView& bound,
                                                        std::span<const Input> inputs,
                                                        std::span<const Key> keys) const {
  const LocatedEntries located = bank_.store_.Locate(bound.id, bound.view.format, keys);
  const auto may_be_truncated = [&](size_t i) {
    return !request_.omits_truncated && MayBeTruncated(inputs[i], bound);
  };
  std::vector found =
      request_.omits_columns ? located.DescribeEach(may_be_truncated) : located.ReadEach();
  std::vector<absl::StatusOr<Entry>> entries;
  entries.reserve(keys.size());
  for (size_t i = 0; i < keys.size(); ++i) {
    if (found[i]) {
      entries.emplace_back(*std::move(found[i]));
    } else if (located.IsSurelyMissing(i)) {
      entries.emplace_back(absl::NotFoundError(""));
    } else {
      entries.push_back(bank_.store_.Find(bound.id, keys[i]));
      if (request_.omits_columns && entries.back().ok()) entries.back()->Adopt({});
    }
  }
  return entries;
}

absl::Status PageReader::CheckMayCompute() const {
  if (request_.only_stored) return absl::NotFoundError("it is not stored.");
  if (!bank_.is_replica_) return bank_.store_.CheckRoom();
  return absl::FailedPreconditionError(
      "it is not stored, and this daemon is a read-only replica. Give it a --store to compute "
      "misses.");
}

absl::Status PageReader::Compute(std::span<Miss> misses, Page& page) const {
  EMBANK_ASSIGN_OR_RETURN(const std::shared_ptr permit, bank_.waiting_requests_.TryAcquire());
  size_t bytes = 0;
  for (const Miss& miss : misses)
    bytes += EstimateBytes(request_.views[miss.view].view, InputsOf(miss.view)[miss.input]);
  if (!bank_.miss_bytes_.Acquire(bytes, cancelled_)) return Cancelled();
  const absl::Cleanup release = [&] { bank_.miss_bytes_.Release(bytes); };

  QueueJobs(JoinFlights(misses));
  absl::Time next_check = absl::Now() + kCancelCheckInterval;
  // The last is the likeliest to end last, so this thread seldom wakes for another.
  for (const Miss& miss : std::views::reverse(misses)) {
    while (!miss.flight->done.WaitForNotificationWithDeadline(next_check)) {
      if (cancelled_()) return Cancelled();
      next_check = absl::Now() + kCancelCheckInterval;
    }
    page.by_view[miss.view][miss.input].entry = miss.flight->entry;
  }
  return absl::OkStatus();
}

std::vector<const PageReader::Miss*> PageReader::JoinFlights(std::span<Miss> misses) const {
  std::vector<EntryKey> keys;
  keys.reserve(misses.size());
  for (const Miss& miss : misses) keys.push_back({request_.views[miss.view].id.hash, miss.key});
  std::vector<const Miss*> started;
  std::vector<Flights::Ended> found;
  for (size_t i = 0; auto& [flight, is_new] : bank_.flights_.Join(keys)) {
    Miss& miss = misses[i];
    const EntryKey& key = keys[i++];
    miss.flight = std::move(flight);
    if (!is_new) continue;
    // An earlier flight may have ended since the look-up.
    if (bank_.store_.MayHaveGained(key, looked_up_at_)) {
      absl::StatusOr<Entry> entry = bank_.store_.Find(request_.views[miss.view].id, miss.key);
      if (!IsMiss(entry.status())) {
        found.push_back({key, std::move(entry)});
        continue;
      }
    }
    started.push_back(&miss);
  }
  bank_.flights_.Complete(std::move(found));
  return started;
}

void PageReader::QueueJobs(std::vector<const Miss*> misses) const {
  // A job may outlive this request, for another that has joined its flights.
  const auto views = std::make_shared<const std::vector<BoundView>>(request_.views);
  // The views of one model share a job, and so a forward pass.
  const auto job_of = [&views](const Miss* miss) {
    return std::tie((*views)[miss->view].model->description.fingerprint, miss->input, miss->key);
  };
  std::ranges::stable_sort(misses, {}, job_of);

  std::vector<Job> jobs;
  for (auto next = misses.begin(); next != misses.end();) {
    const Miss* const first = *next;
    const BoundView& bound = (*views)[first->view];
    const Input& input = InputsOf(first->view)[first->input];
    Job& job = jobs.emplace_back(TrimContext(input, bound.view).value_or(input));
    job.missed_at = looked_up_at_;
    for (; next != misses.end() && job_of(*next) == job_of(first); ++next) {
      job.views.emplace_back(views, &(*views)[(*next)->view]);
      job.keys.push_back({job.views.back()->id.hash, first->key});
    }
    if (next == misses.end() || std::get<0>(job_of(*next)) != std::get<0>(job_of(first)))
      bank_.workers_.Submit(bound.model, std::exchange(jobs, {}));
  }
}

PageReader::~PageReader() {
  bank_.bytes_in_pages_ -= page_bytes_;
  Bank::Counters& counters = bank_.counters_;
  (has_computed_ ? counters.seconds_with_misses : counters.seconds_of_hits)
      .Observe(absl::ToDoubleSeconds(absl::Now() - start_));
}

}  // namespace embank
