#include "encoder/cpu/threads.h"

#include <tbb/global_control.h>
#include <tbb/parallel_for.h>
#include <tbb/task_arena.h>

#include <future>

namespace embank {

struct ComputeThreads::Arena {
  // TBB counts the caller, which here only waits.
  explicit Arena(int count)
      : limit(tbb::global_control::max_allowed_parallelism, count + 1),
        threads(count, /*reserved_slots=*/0, tbb::task_arena::priority::normal) {}

  tbb::global_control limit;
  tbb::task_arena threads;
};

ComputeThreads::ComputeThreads(int count) : arena_(std::make_unique<Arena>(count)) {}

ComputeThreads::~ComputeThreads() = default;

void ComputeThreads::Run(absl::FunctionRef<void()> work) {
  const auto task = std::make_shared<std::packaged_task<void()>>(work);
  std::future<void> done = task->get_future();
  arena_->threads.enqueue([task] { (*task)(); });
  done.get();
}

void ParallelFor(int64_t count, absl::FunctionRef<void(int64_t)> body) {
  if (count == 1) return body(0);
  // Otherwise a thread that waits for its helpers could start on another batch.
  tbb::this_task_arena::isolate(
      [&] { tbb::parallel_for(int64_t{0}, count, body, tbb::simple_partitioner()); });
}

}  // namespace embank
