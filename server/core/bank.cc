#include "server/core/bank.h"

#include <algorithm>
#include <tuple>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/time/clock.h"
#include "base/status.h"
#include "base/text.h"
#include "base/view.h"

namespace embank {
namespace {

constexpr size_t kPageBytes = size_t{64} << 20;
// A client that reads slowly holds its page. Once many do, nobody waits, but new pages are small.
constexpr size_t kBytesInAllPages = size_t{2} << 30;
constexpr size_t kSmallPageBytes = size_t{1} << 20;
constexpr size_t kPageInputs = 4096;
constexpr size_t kMissBudgetBytes = size_t{512} << 20;

size_t EstimateBytes(const View& view, const Input& input) {
  return InputBytes(input) + EstimateEntryBytes(view, input);
}

absl::Status CheckInputFor(const BoundView& bound, const Input& input) {
  const View& view = bound.view;
  if (view.format.level == Level::kWord && OwnWords(input) == nullptr) {
    return Invalid("word level takes a list of words. ",
                   std::holds_alternative<std::string>(input)
                       ? "Split the text, or use token level."
                       : "For a pair or token ids, use token level.");
  }
  if (std::holds_alternative<TokenIds>(input) && !view.prompt.empty()) {
    return Invalid("token ids are used as given, so the view must have no prompt. Set it to \"\".");
  }
  EMBANK_RETURN_IF_ERROR(view.format.CheckRows(view.RowsOf(input).value_or(0)));
  return CheckInput(input);
}

// `untrimmed` keeps the keys that other views can use again.
std::vector<Key> KeysOf(std::span<const Input> inputs, const View& view,
                        std::span<std::optional<Key>> untrimmed) {
  std::vector<Key> keys;
  keys.reserve(inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    const std::optional<Input> trimmed = TrimContext(inputs[i], view);
    if (!trimmed && !untrimmed[i]) untrimmed[i] = InputKey(inputs[i]);
    keys.push_back(trimmed ? InputKey(*trimmed) : *untrimmed[i]);
  }
  return keys;
}

// What passes by itself is no input's fault, so the client should ask again.
absl::Status RefusalIfBusy(std::span<const std::vector<Outcome>> by_view) {
  for (const std::vector<Outcome>& outcomes : by_view) {
    for (const Outcome& outcome : outcomes) {
      if (IsBusy(outcome.entry.status())) return outcome.entry.status();
    }
  }
  return absl::OkStatus();
}

absl::Status Cancelled() { return absl::CancelledError("the call was cancelled"); }

}  // namespace

size_t EstimateEntryBytes(const View& view, const Input& input) {
  const size_t most_tokens =
      std::max(view.max_tokens, view.overflow == Overflow::kWindow ? kMaxWindowedTokens : 0);
  const size_t rows = view.RowsOf(input).value_or(std::min(OwnBytes(input) + 2, most_tokens));
  return std::min(rows * view.format.BytesPerRow(), kMaxEntryBytes);
}

Bank::Bank(Store& store, Models& models, WorkerStarter& starter, const Limits& limits,
           bool is_replica)
    : store_(store),
      models_(models),
      is_replica_(is_replica),
      queue_gate_(Gate::ForQueue(limits)),
      miss_budget_(kMissBudgetBytes),
      workers_(models, starter) {}

absl::StatusOr<BoundView> Bank::Resolve(const ViewOptions& options) {
  EMBANK_ASSIGN_OR_RETURN(ModelPtr model, models_.Find(options.model));
  absl::StatusOr<View> view = ResolveView(options, model->description);
  if (!view.ok()) return Within(absl::StrCat("model ", Quote(model->name)), view.status());
  ViewId id = IdentifyView(*view, model->description, model->revision);
  return BoundView{.model = std::move(model), .view = *std::move(view), .id = std::move(id)};
}

absl::Status Bank::Get(const Request& request, const IsCancelled& cancelled,
                       const std::function<absl::Status(Page)>& on_page) {
  prometheus::Histogram* seconds = &counters_.seconds_of_hits;
  const absl::Cleanup observe = [&seconds, start = absl::Now()] {
    seconds->Observe(absl::ToDoubleSeconds(absl::Now() - start));
  };
  size_t first = 0;
  do {
    Lookup lookup = StartPage(request, first);
    bytes_in_pages_ += lookup.bytes;
    const absl::Cleanup release = [&] { bytes_in_pages_ -= lookup.bytes; };
    LookUp(request, first, lookup);
    const absl::Status refusal =
        lookup.misses.empty() ? absl::OkStatus() : RefusalOfMisses(request);
    if (!refusal.ok()) {
      for (const Miss& miss : lookup.misses) lookup.by_view[miss.view][miss.input].entry = refusal;
    } else if (!lookup.misses.empty()) {
      seconds = &counters_.seconds_with_misses;
      EMBANK_RETURN_IF_ERROR(Compute(request.views, lookup, cancelled));
    }
    EMBANK_RETURN_IF_ERROR(RefusalIfBusy(lookup.by_view));
    EMBANK_RETURN_IF_ERROR(on_page({.first_input = first, .by_view = std::move(lookup.by_view)}));
    first += lookup.inputs.size();
    if (first < request.inputs.size() && cancelled()) return Cancelled();
  } while (first < request.inputs.size());
  return absl::OkStatus();
}

Bank::Lookup Bank::StartPage(const Request& request, size_t first_input) const {
  const std::span rest = std::span(request.inputs).subspan(first_input);
  const size_t most_bytes = bytes_in_pages_ < kBytesInAllPages ? kPageBytes : kSmallPageBytes;
  size_t length = 0;
  size_t bytes = 0;
  for (; length < std::min(rest.size(), kPageInputs) && bytes < most_bytes; ++length) {
    for (const BoundView& bound : request.views) bytes += EstimateBytes(bound.view, rest[length]);
  }
  return {.inputs = rest.first(length), .bytes = bytes};
}

void Bank::LookUp(const Request& request, size_t first_input, Lookup& lookup) {
  const std::span inputs = lookup.inputs;
  std::vector<std::optional<Key>> untrimmed_keys(inputs.size());
  for (size_t view = 0; view < request.views.size(); ++view) {
    const BoundView& bound = request.views[view];
    const std::vector<Key> keys = KeysOf(inputs, bound.view, untrimmed_keys);
    std::vector<absl::StatusOr<Entry>> described;
    if (request.omits_columns) described = store_.DescribeEach(bound.id, keys);
    std::vector<Outcome>& outcomes = lookup.by_view.emplace_back();
    outcomes.reserve(inputs.size());
    for (size_t input = 0; input < inputs.size(); ++input) {
      const Key& key = keys[input];
      absl::StatusOr<Entry> entry =
          request.omits_columns ? std::move(described[input]) : store_.Find(bound.id, key);
      const bool hit = entry.ok();
      if (hit && request.on_hit) request.on_hit(view, first_input + input, *entry);
      if (absl::IsDataLoss(entry.status())) ++counters_.damaged;
      if (absl::IsDataLoss(entry.status()) || absl::IsNotFound(entry.status())) {
        // What is stored has passed this check, so hits skip it.
        const std::optional<Input> trimmed = TrimContext(inputs[input], bound.view);
        if (absl::Status refusal = CheckInputFor(bound, trimmed ? *trimmed : inputs[input]);
            refusal.ok()) {
          lookup.misses.push_back({.view = view, .input = input, .key = key});
        } else {
          entry = std::move(refusal);
        }
      }
      outcomes.push_back({.entry = std::move(entry), .hit = hit});
    }
    counters_.hits += std::ranges::count(outcomes, true, &Outcome::hit);
  }
  counters_.misses += std::ssize(lookup.misses);
}

absl::Status Bank::RefusalOfMisses(const Request& request) const {
  if (request.only_stored) return absl::NotFoundError("it is not stored.");
  if (!is_replica_) return store_.CheckRoom();
  return absl::FailedPreconditionError(
      "it is not stored, and this daemon is a read-only replica. Give it a --store to compute "
      "misses.");
}

absl::Status Bank::Compute(const Views& views, Lookup& lookup, const IsCancelled& cancelled) {
  EMBANK_ASSIGN_OR_RETURN(const std::shared_ptr place, queue_gate_.Enter());
  size_t bytes = 0;
  for (const Miss& miss : lookup.misses)
    bytes += EstimateBytes(views[miss.view].view, lookup.inputs[miss.input]);
  if (!miss_budget_.Acquire(bytes, cancelled)) return Cancelled();
  const absl::Cleanup release = [&] { miss_budget_.Release(bytes); };

  SubmitJobs(views, lookup, JoinFlights(views, lookup));
  absl::Time next_check = absl::Now() + kCancelCheckInterval;
  for (const Miss& miss : lookup.misses) {
    const Flight& flight = *miss.ticket.flight;
    while (!flight.landed.WaitForNotificationWithDeadline(next_check)) {
      if (cancelled()) return Cancelled();
      next_check = absl::Now() + kCancelCheckInterval;
    }
    lookup.by_view[miss.view][miss.input].entry = flight.entry;
  }
  return absl::OkStatus();
}

std::vector<const Bank::Miss*> Bank::JoinFlights(const Views& views, Lookup& lookup) {
  std::vector<const Miss*> led;
  for (Miss& miss : lookup.misses) {
    const ViewId& view = views[miss.view].id;
    const EntryKey key{view.hash, miss.key};
    miss.ticket = flights_.Join(key);
    if (!miss.ticket.leads) continue;
    // An earlier flight may have landed since the look-up.
    absl::StatusOr<Entry> entry = store_.Find(view, key.input, Store::Reuse::kUnlikely);
    if (absl::IsNotFound(entry.status()) || absl::IsDataLoss(entry.status())) {
      led.push_back(&miss);
    } else {
      flights_.Land(key, std::move(entry));
    }
  }
  return led;
}

void Bank::SubmitJobs(const Views& views, const Lookup& lookup, std::vector<const Miss*> led) {
  // The views of one model share a job, and so a forward pass.
  const auto job_of = [&views](const Miss* miss) {
    return std::tie(views[miss->view].model->description.fingerprint, miss->input, miss->key);
  };
  std::ranges::stable_sort(led, {}, job_of);

  const auto shared_views = std::make_shared<const Views>(views);
  std::vector<Job> jobs;
  for (auto first = led.begin(); first != led.end();) {
    const Miss& miss = **first;
    std::vector<size_t> wanted;
    for (; first != led.end() && job_of(*first) == job_of(&miss); ++first)
      wanted.push_back((*first)->view);
    const Input& input = lookup.inputs[miss.input];
    jobs.push_back(MakeJob(shared_views, std::move(wanted),
                           TrimContext(input, views[miss.view].view).value_or(input), miss.key));
    if (first == led.end() || std::get<0>(job_of(*first)) != std::get<0>(job_of(&miss))) {
      workers_.Submit(views[miss.view].model, std::exchange(jobs, {}));
    }
  }
}

Job Bank::MakeJob(const std::shared_ptr<const Views>& views, std::vector<size_t> wanted,
                  Input input, const Key& key) {
  Job job{.input = std::move(input)};
  std::vector<EntryKey> keys;
  for (const size_t view : wanted) {
    job.views.push_back((*views)[view].view);
    keys.push_back({(*views)[view].id.hash, key});
  }
  job.abandon_if_unwanted = [this, keys = std::move(keys)] {
    return flights_.AbandonIfUnwanted(keys);
  };
  job.done = [this, views, wanted = std::move(wanted),
              key](std::vector<absl::StatusOr<Entry>> entries) {
    for (size_t i = 0; i < wanted.size(); ++i) {
      const ViewId& view = (*views)[wanted[i]].id;
      // Nobody gets an entry that the store does not have.
      if (entries[i].ok()) entries[i] = store_.Put(view, key, *entries[i]);
      if (entries[i].ok()) ++counters_.computed;
      flights_.Land({view.hash, key}, std::move(entries[i]));
    }
  };
  return job;
}

}  // namespace embank
