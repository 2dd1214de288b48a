#include "server/reading/copy_threads.h"

#include <algorithm>

namespace embank {

CopyThreads::CopyThreads(int cpus) : cpus_(cpus) {
  constexpr int kMostThreads = 8;  // Memory has no more bandwidth for more.
  for (int count = 1; count < std::min(cpus, kMostThreads); ++count)
    threads_.emplace_back([this] { Help(); });
}

CopyThreads::~CopyThreads() {
  const absl::MutexLock lock(mutex_);
  is_stopping_ = true;
}

void CopyThreads::Job::Run() {
  for (size_t number = next++; number < count; number = next++) work(number);
}

void CopyThreads::ForEach(size_t count, absl::FunctionRef<void(size_t)> work) {
  Job job{.count = count, .work = work};
  if (count <= 1) return job.Run();
  {
    const absl::MutexLock lock(mutex_);
    jobs_.push_back(&job);
    ++busy_;
  }
  job.Run();
  const absl::MutexLock lock(mutex_);
  jobs_.remove(&job);
  --busy_;
  mutex_.Await(absl::Condition(+[](Job* job) { return job->helpers == 0; }, &job));
}

void CopyThreads::Help() {
  const auto is_wanted = [this] { return is_stopping_ || (!jobs_.empty() && busy_ < cpus_); };
  const absl::MutexLock lock(mutex_);
  while (mutex_.Await(absl::Condition(&is_wanted)), !is_stopping_) {
    Job* const job = jobs_.front();
    ++job->helpers;
    ++busy_;
    mutex_.unlock();
    job->Run();
    mutex_.lock();
    jobs_.remove(job);
    --job->helpers;
    --busy_;
  }
}

}  // namespace embank
