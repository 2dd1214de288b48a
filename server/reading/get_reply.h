// Replies as GetResponses of about 512 KiB, which any gRPC client accepts. They refer to the values
// without copying them.

#pragma once

#include <functional>
#include <span>

#include "absl/status/status.h"
#include "embank/v1/embank.pb.h"
#include "server/reading/hits.h"
#include "server/reading/page_reader.h"

namespace embank {

using SendResponse = std::function<absl::Status(v1::GetResponse&)>;

// Every reply ends with these, if it is for rows of a data set.
absl::Status SendDatasetColumns(const ResolvedRequest& request, const SendResponse& send);

// All entries, with the values in the messages.
absl::Status SendReply(Bank& bank, const ResolvedRequest& request, const IsCancelled& cancelled,
                       const SendResponse& send);

// For a way in that has delivered the values by itself, or some pages' values.
absl::Status SendWithoutValues(const Hits& hits, std::span<const Hits::Details> by_view,
                               const SendResponse& send);
absl::Status SendPage(const ResolvedRequest& request, const Page& page, bool with_values,
                      const SendResponse& send);
// Every page that `reader` has left.
absl::Status SendPages(const ResolvedRequest& request, PageReader& reader,
                       const SendResponse& send);

}  // namespace embank
