// Between the messages of the worker protocol and the plain types of base/.

#pragma once

#include "absl/status/statusor.h"
#include "base/entry.h"
#include "base/view.h"
#include "embank/worker/v1/worker.pb.h"

namespace embank {

inline constexpr uint32_t kWorkerProtocolVersion = 2;
// A worker sends its results in messages of about this size.
inline constexpr size_t kResultMessageBytes = 1 << 20;

worker::v1::ResolvedView ToProto(const View& view);
absl::StatusOr<View> FromProto(const worker::v1::ResolvedView& message);

// Without the fingerprint and the kind of worker.
absl::StatusOr<ModelDescription> FromProto(const worker::v1::Description& message);

// `message` is empty, but may have memory to use again.
void ToProto(const absl::StatusOr<Entry>& entry, worker::v1::Entry& message);
// Fails unless the message is a well-formed entry of `format`.
absl::StatusOr<Entry> FromProto(worker::v1::Entry&& message, const RowFormat& format);

}  // namespace embank
