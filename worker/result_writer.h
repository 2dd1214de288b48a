#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/time/clock.h"
#include "embank/worker/v1/worker.pb.h"
#include "encoder/encoder.h"
#include "worker/batch_queue.h"

namespace embank {

// Turns one thread's results into messages. Batches that follow each other within milliseconds
// share one, since a message takes as long as they do.
class ResultWriter {
 public:
  using Send = std::function<void(const worker::v1::EncodeResponse&)>;

  explicit ResultWriter(Send send) : send_(std::move(send)) {}

  // Sends what it holds, unless `next` is like the last batch, and so will be as quick.
  void Expect(const JobBatch& next);
  void Add(const JobBatch& batch, const absl::StatusOr<Encoder::Results>& results);
  // Sends what it holds, if anything.
  void Flush();

 private:
  const Send send_;
  worker::v1::EncodeResponse response_;
  size_t bytes_ = 0;
  size_t largest_ = 0;
  size_t last_cost_ = 0;
  std::optional<View> last_view_;
  absl::Time begun_at_;  // The work on the first result that it holds.
};

}  // namespace embank
