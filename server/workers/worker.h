#pragma once

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "net/channel.h"
#include "server/core/semaphore.h"

namespace embank {

// Something that serves embank/worker/v1/worker.proto. Thread-safe.
class Worker {
 public:
  virtual ~Worker() = default;

  const Channel& channel() const { return channel_; }

  // For when it has failed. Ends it if it is ours and has not exited within `timeout`. Returns
  // what became of it, to follow "the worker ".
  virtual std::string End(absl::Duration timeout) const = 0;

 protected:
  Channel channel_;
};

inline constexpr absl::Duration kWorkerExitTime = absl::Seconds(2);

// A worker that someone else has started. UNAVAILABLE if it does not answer within seconds.
absl::StatusOr<std::shared_ptr<Worker>> ConnectToWorker(const std::string& address,
                                                        const Credentials& credentials,
                                                        const IsCancelled& cancelled);

}  // namespace embank
