#pragma once

#include <functional>

#include "absl/status/statusor.h"
#include "embank/v1/admin.pb.h"
#include "server/core/bank.h"

namespace embank {

// Answers a call of AdminService.Import. `read` gives its next message, or false at the end.
absl::StatusOr<v1::ImportResponse> Import(Bank& bank,
                                          const std::function<bool(v1::ImportRequest*)>& read,
                                          const IsCancelled& cancelled);

}  // namespace embank
