#include "cli/job/encode_run.h"

#include <algorithm>
#include <deque>
#include <future>
#include <utility>

#include "base/status.h"
#include "cli/job/progress.h"

namespace embank {
namespace {

// The worker has the next chunk before it finishes one, and the batches of several GPUs take many.
constexpr double kFewestChunksInFlight = 3;
constexpr double kMostChunksInFlight = 32;
// Hits take so little time that handing a chunk to a thread would show.
constexpr size_t kScaleOfChecks = 4;
constexpr size_t kChecksInFlight = 6;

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
        EMBANK_RETURN_IF_ERROR(Drain(0));
        EMBANK_RETURN_IF_ERROR(chunk.status());
        break;
      }
      Pending& pending = pending_.emplace_back(**std::move(chunk));
      pending.batches = std::async(std::launch::async, &Run::Fetch, this, std::cref(pending.chunk));
      EMBANK_RETURN_IF_ERROR(Drain(ChunksInFlight() - 1));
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
    }
    return wanted;
  }

  absl::StatusOr<std::vector<Batch>> Fetch(const Chunk& chunk) const {
    const GetOptions options{.omit_columns = tasks_.front()->out == nullptr,
                             .only_stored = options_.is_dry};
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

  absl::Status Drain(size_t chunks_left) {
    for (; pending_.size() > chunks_left; pending_.pop_front()) {
      const Chunk& chunk = pending_.front().chunk;
      EMBANK_ASSIGN_OR_RETURN(const std::vector<Batch> batches, pending_.front().batches.get());
      const uint64_t earlier_misses = Misses();
      for (size_t input = 0; const Chunk::RecordInfo& record : chunk.records) {
        EMBANK_RETURN_IF_ERROR(record.fault.ok() ? TakeRecord(chunk, record, batches, input++)
                                                 : SkipRecord(chunk, record));
      }
      last_chunk_missed_ = !options_.is_dry && Misses() > earlier_misses;
      chunks_missed_ += last_chunk_missed_ ? 1 : 0;
      ShowProgress(chunk.bytes_read);
    }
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
  std::deque<Pending> pending_;
};

}  // namespace

absl::Status RunEncode(const Corpus& corpus, Session& session, std::span<ViewTask* const> tasks,
                       const RunOptions& options) {
  return Run(corpus, session, tasks, options).Complete();
}

}  // namespace embank
