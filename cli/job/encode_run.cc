#include "cli/job/encode_run.h"

#include <algorithm>
#include <chrono>
#include <deque>
#include <future>
#include <set>
#include <utility>

#include "base/status.h"
#include "cli/job/progress.h"
#include "cli/job/unknown_tokens.h"

namespace embank {
namespace {

// The worker has the next chunk before it finishes one, and the batches of several GPUs take many.
constexpr double kFewestChunksInFlight = 3;
constexpr double kMostChunksInFlight = 32;
// Hits take so little time that handing a chunk to a thread would show.
constexpr size_t kScaleOfChecks = 4;
constexpr size_t kChecksInFlight = 6;
// A model that runs layer by layer takes up to 32,768 tokens at once, and the next such batch
// should be waiting. It shows itself by a chunk that takes this long.
constexpr size_t kTokensForSlowModel = 80'000;
constexpr std::chrono::seconds kSlowChunk{2};
constexpr size_t kMostSampled = 256;

class Run {
 public:
  Run(const Corpus& corpus, Session& session, std::span<ViewTask* const> tasks,
      const RunOptions& options)
      : corpus_(corpus),
        session_(session),
        tasks_(tasks),
        options_(options),
        progress_(options.is_dry ? "checking" : "encoding") {}

  absl::Status Complete() {
    ChunkReader reader(corpus_, wanted_, options_.is_repeat ? nullptr : options_.spool);
    while (true) {
      absl::StatusOr<std::optional<Chunk>> chunk =
          reader.Next(IsOnlyChecking() ? kScaleOfChecks : 1);
      if (!chunk.ok() || !*chunk) {
        while (!pending_.empty()) EMBANK_RETURN_IF_ERROR(TakeChunk());
        EMBANK_RETURN_IF_ERROR(chunk.status());
        break;
      }
      StartFetching(pending_.emplace_back(**std::move(chunk)));
      EMBANK_RETURN_IF_ERROR(DrainUntilRoom());
    }
    for (ViewTask* task : tasks_) task->passed_over = reader.passed_over();
    if (options_.is_repeat) return absl::OkStatus();
    for (const std::string& warning : reader.Warnings()) progress_.Tell("warning: " + warning);
    if (tasks_.front()->inputs == 0)
      progress_.Tell(corpus_.shard.count > 1 ? "warning: this shard holds no input."
                                             : "warning: the files hold no input.");
    return absl::OkStatus();
  }

 private:
  struct Pending {
    Chunk chunk;
    std::future<absl::StatusOr<std::vector<Batch>>> batches;  // One for each task.
  };

  ChunkReader::Wanted Wanted() const {
    ChunkReader::Wanted wanted;
    for (const ViewTask* task : tasks_) {
      (task->takes_words ? wanted.words : wanted.texts) = true;
      wanted.context = std::max<size_t>(wanted.context, task->view.info.context);
      wanted.padded_rows = std::max<size_t>(wanted.padded_rows, task->view.info.padded_rows);
      const RowFormat& format = task->view.info.format;
      if (format.level != Level::kSentence) wanted.row_bytes += format.BytesPerRow();
    }
    return wanted;
  }

  void StartFetching(Pending& pending) {
    pending.batches = std::async(std::launch::async, &Run::Fetch, this, std::cref(pending.chunk),
                                 options_.is_dry || awaits_token_check_);
  }

  absl::StatusOr<std::vector<Batch>> Fetch(const Chunk& chunk, bool only_stored) const {
    const GetOptions options{.omit_columns = tasks_.front()->out == nullptr,
                             .only_stored = only_stored};
    std::vector<Batch> by_task(tasks_.size());
    for (const bool as_words : {false, true}) {
      std::vector<RemoteView> views;
      for (const ViewTask* task : tasks_) {
        if (task->takes_words == as_words) views.push_back(task->view);
      }
      if (views.empty()) continue;
      EMBANK_ASSIGN_OR_RETURN(std::vector<Batch> batches,
                              session_.Get(views, as_words ? chunk.words : chunk.texts, options));
      for (size_t task = 0, next = 0; task < tasks_.size(); ++task) {
        if (tasks_[task]->takes_words == as_words) by_task[task] = std::move(batches[next++]);
      }
    }
    return by_task;
  }

  bool IsOnlyChecking() const {
    return !last_chunk_missed_ && tasks_.front()->out == nullptr && wanted_.context == 0;
  }

  // About a second's work, unless the replies are large.
  size_t ChunksInFlight() const {
    if (IsOnlyChecking()) return kChecksInFlight;
    const bool are_large = std::ranges::any_of(tasks_, [](const ViewTask* task) {
      return task->out != nullptr && task->view.info.format.level != Level::kSentence;
    });
    const double rate =
        are_large ? 0 : chunks_missed_ / (absl::ToDoubleSeconds(progress_.elapsed()) + 1);
    return static_cast<size_t>(std::clamp(rate, kFewestChunksInFlight, kMostChunksInFlight));
  }

  bool MayStarveSlowModel() const {
    size_t tokens = 0;
    for (const Pending& pending : pending_) tokens += pending.chunk.tokens;
    return tokens < kTokensForSlowModel &&
           pending_.size() < static_cast<size_t>(kMostChunksInFlight);
  }

  absl::Status DrainUntilRoom() {
    while (pending_.size() >= ChunksInFlight()) {
      if (MayStarveSlowModel()) {
        is_slow_ = is_slow_ ||
                   pending_.front().batches.wait_for(kSlowChunk) == std::future_status::timeout;
        if (is_slow_) break;
      }
      EMBANK_RETURN_IF_ERROR(TakeChunk());
    }
    return absl::OkStatus();
  }

  static bool HasMiss(const Batch& batch) {
    return std::ranges::any_of(batch.outcomes, [](const Outcome& outcome) {
      return absl::IsNotFound(outcome.entry.status());
    });
  }

  // A sample of the pending chunks, for each model that has to compute some of the first.
  absl::Status CheckTokens(std::span<const Batch> first_batches) {
    const Chunk& first = pending_.front().chunk;
    std::set<std::pair<std::string, bool>> checked;
    for (size_t index = 0; const ViewTask* task : tasks_) {
      const ViewInfo& view = task->view.info;
      if (!HasMiss(first_batches[index++]) || view.unknown_id < 0 ||
          !checked.emplace(view.model, task->takes_words).second)
        continue;
      std::vector<Input> sample;
      for (const Pending& pending : pending_) {
        const std::span inputs = task->takes_words ? pending.chunk.words : pending.chunk.texts;
        std::ranges::copy(inputs.first(std::min(inputs.size(), kMostSampled / pending_.size())),
                          std::back_inserter(sample));
      }
      EMBANK_RETURN_IF_ERROR(Within(first.Location(first.records.front()),
                                    CheckTokensAreKnown(session_, task->view, sample)));
    }
    return absl::OkStatus();
  }

  // Waits for the first pending chunk. It stays pending if it has to be fetched again.
  absl::Status TakeChunk() {
    const Chunk& chunk = pending_.front().chunk;
    EMBANK_ASSIGN_OR_RETURN(const std::vector<Batch> batches, pending_.front().batches.get());
    if (awaits_token_check_ && std::ranges::any_of(batches, HasMiss)) {
      EMBANK_RETURN_IF_ERROR(CheckTokens(batches));
      awaits_token_check_ = false;
      for (Pending& pending : pending_) StartFetching(pending);
      return absl::OkStatus();
    }
    const uint64_t earlier_misses = Misses();
    for (size_t input = 0; const Chunk::RecordInfo& record : chunk.records) {
      EMBANK_RETURN_IF_ERROR(record.fault.ok() ? TakeRecord(chunk, record, batches, input++)
                                               : SkipRecord(chunk, record));
    }
    last_chunk_missed_ = !options_.is_dry && Misses() > earlier_misses;
    chunks_missed_ += last_chunk_missed_ ? 1 : 0;
    ShowProgress(chunk.bytes_read);
    pending_.pop_front();
    return absl::OkStatus();
  }

  uint64_t Misses() const {
    uint64_t misses = 0;
    for (const ViewTask* task : tasks_) misses += task->misses();
    return misses;
  }

  absl::Status SkipRecord(const Chunk& chunk, const Chunk::RecordInfo& record) {
    if (!options_.is_repeat)
      EMBANK_RETURN_IF_ERROR(CheckMaySkip(Within(chunk.Location(record), record.fault)));
    for (ViewTask* task : tasks_) EMBANK_RETURN_IF_ERROR(SkipInView(*task));
    return absl::OkStatus();
  }

  absl::Status TakeRecord(const Chunk& chunk, const Chunk::RecordInfo& record,
                          std::span<const Batch> batches, size_t input) {
    for (size_t index = 0; ViewTask* const task : tasks_) {
      const auto& [entry, hit] = batches[index++].outcomes[input];
      if (entry.ok()) {
        ++task->inputs;
        task->hits += hit ? 1 : 0;
        task->truncated += entry->truncated ? 1 : 0;
        task->rows += entry->rows;
        if (task->out != nullptr) EMBANK_RETURN_IF_ERROR(task->out->Append(&*entry));
      } else if (options_.is_dry && absl::IsNotFound(entry.status())) {
        ++task->inputs;
        task->rows += task->cost->Add((task->takes_words ? chunk.words : chunk.texts)[input]);
      } else {
        const absl::Status fault =
            task->label.empty() ? entry.status() : Within(task->label, entry.status());
        EMBANK_RETURN_IF_ERROR(CheckMaySkip(Within(chunk.Location(record), fault)));
        EMBANK_RETURN_IF_ERROR(SkipInView(*task));
      }
    }
    return absl::OkStatus();
  }

  // Returns OK if the run may go on without this record.
  absl::Status CheckMaySkip(const absl::Status& fault) {
    EMBANK_RETURN_IF_ERROR(corpus_.CheckMaySkip(fault));
    progress_.Tell(absl::StrCat("skipped ", fault.message()));
    return absl::OkStatus();
  }

  static absl::Status SkipInView(ViewTask& task) {
    ++task.inputs;
    ++task.skipped;
    return task.out == nullptr ? absl::OkStatus() : task.out->Append(nullptr);
  }

  void ShowProgress(uint64_t bytes_read) {
    std::optional<double> fraction;
    if (total_bytes_ > 0)
      fraction = static_cast<double>(bytes_read) / static_cast<double>(*total_bytes_);
    progress_.Update(fraction, tasks_.front()->inputs, DescribeInputs);
  }

  const Corpus& corpus_;
  Session& session_;
  const std::span<ViewTask* const> tasks_;
  const RunOptions options_;
  const std::optional<uint64_t> total_bytes_ = corpus_.TotalBytes();
  const ChunkReader::Wanted wanted_ = Wanted();
  Progress progress_;
  uint64_t chunks_missed_ = 0;
  bool last_chunk_missed_ = true;
  bool is_slow_ = false;
  // Until then only what is stored is asked for, so that a run of hits starts no worker.
  bool awaits_token_check_ =
      options_.checks_tokens && std::ranges::any_of(tasks_, [](const ViewTask* task) {
        return task->view.info.unknown_id >= 0;
      });
  std::deque<Pending> pending_;
};

}  // namespace

absl::Status RunEncode(const Corpus& corpus, Session& session, std::span<ViewTask* const> tasks,
                       const RunOptions& options) {
  return Run(corpus, session, tasks, options).Complete();
}

}  // namespace embank
