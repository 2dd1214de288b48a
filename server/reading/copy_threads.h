#pragma once

#include <atomic>
#include <cstddef>
#include <list>
#include <thread>
#include <vector>

#include "absl/base/thread_annotations.h"
#include "absl/functional/function_ref.h"
#include "absl/synchronization/mutex.h"

namespace embank {

// Lends the CPUs that other requests leave idle to one that has much to copy. Thread-safe.
class CopyThreads {
 public:
  explicit CopyThreads(int cpus);
  ~CopyThreads();

  // Calls `work` with each number below `count`, on this thread and on others.
  void ForEach(size_t count, absl::FunctionRef<void(size_t)> work);

 private:
  struct Job {
    const size_t count;
    const absl::FunctionRef<void(size_t)> work;
    std::atomic<size_t> next = 0;
    int helpers = 0;

    void Run();
  };

  void Help();

  const int cpus_;
  absl::Mutex mutex_;
  std::list<Job*> jobs_ ABSL_GUARDED_BY(mutex_);  // That may have work left.
  int busy_ ABSL_GUARDED_BY(mutex_) = 0;          // Callers and helpers.
  bool is_stopping_ ABSL_GUARDED_BY(mutex_) = false;
  std::vector<std::jthread> threads_;
};

}  // namespace embank
