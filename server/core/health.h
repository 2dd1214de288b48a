#pragma once

#include <functional>
#include <map>
#include <string>

#include "absl/base/thread_annotations.h"
#include "absl/synchronization/mutex.h"

namespace embank {

// What is wrong with each of several parts. Thread-safe.
class Health {
 public:
  // An empty `problem` means that the part works.
  void Report(const std::string& part, std::string problem);

  // Empty if all parts work.
  std::string AnyProblem() const;

  // Calls `observer` now and at each change, until another is set for `owner`. It may be null.
  void Watch(const void* owner, std::function<void(bool is_healthy)> observer);

 private:
  mutable absl::Mutex mutex_;
  std::map<std::string, std::string> problems_ ABSL_GUARDED_BY(mutex_);
  std::map<const void*, std::function<void(bool)>> observers_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace embank
