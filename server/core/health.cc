#include "server/core/health.h"

#include <utility>

namespace embank {

void Health::Report(const std::string& part, std::string problem) {
  const absl::MutexLock lock(mutex_);
  const bool was_healthy = problems_.empty();
  problems_.erase(part);
  if (!problem.empty()) problems_[part] = std::move(problem);
  if (problems_.empty() == was_healthy) return;
  for (const auto& [owner, observer] : observers_) observer(!was_healthy);
}

std::string Health::AnyProblem() const {
  const absl::MutexLock lock(mutex_);
  return problems_.empty() ? "" : problems_.begin()->second;
}

void Health::Watch(const void* owner, std::function<void(bool)> observer) {
  const absl::MutexLock lock(mutex_);
  observers_.erase(owner);
  if (observer == nullptr) return;
  observer(problems_.empty());
  observers_[owner] = std::move(observer);
}

}  // namespace embank
