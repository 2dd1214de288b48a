#include "worker/result_writer.h"

#include <algorithm>

#include "proto/worker_convert.h"

namespace embank {

void ResultWriter::Expect(const JobBatch& next) {
  const auto has_last_view = [this](const PreparedInput& input) {
    return input.outputs.size() == 1 && input.outputs.front().view == last_view_;
  };
  if (!response_.results().empty() &&
      (next.cost > 2 * last_cost_ || !std::ranges::all_of(next.inputs, has_last_view)))
    Flush();
  last_cost_ = next.cost;
  const std::vector<PreparedInput::Output>& outputs = next.inputs.back().outputs;
  if (!outputs.empty()) last_view_ = outputs.front().view;
}

void ResultWriter::Add(const JobBatch& batch, const absl::StatusOr<Encoder::Results>& results) {
  if (!results.ok()) {
    Flush();
    worker::v1::EncodeResponse failure;
    failure.set_device_error(results.status().message());
    return send_(failure);
  }
  for (size_t i = 0; i < batch.ids.size(); ++i) {
    if (response_.results().empty()) begun_at_ = batch.taken_at;
    response_.set_tokens(response_.tokens() + batch.inputs[i].TokenCount());
    worker::v1::Result& result = *response_.add_results();
    result.set_id(batch.ids[i]);
    for (const absl::StatusOr<Entry>& entry : (*results)[i]) ToProto(entry, *result.add_entries());
    const size_t bytes = result.ByteSizeLong();
    bytes_ += bytes;
    largest_ = std::max(largest_, bytes);
    if (bytes_ >= kResultMessageBytes) Flush();
  }
  constexpr absl::Duration kMostHeld = absl::Milliseconds(10);
  if (absl::Now() - begun_at_ >= kMostHeld) Flush();
}

void ResultWriter::Flush() {
  if (response_.results().empty()) return;
  send_(response_);
  // Clearing keeps the memory of each result, which pays only for small ones.
  constexpr size_t kSmallResultBytes = 8 << 10;
  if (largest_ > kSmallResultBytes) response_ = worker::v1::EncodeResponse();
  response_.Clear();
  largest_ = 0;
  bytes_ = 0;
}

}  // namespace embank
