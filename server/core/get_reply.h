#pragma once

#include <functional>
#include <span>

#include "absl/status/status.h"
#include "embank/v1/embank.pb.h"
#include "server/core/page_reader.h"

namespace embank {

// Which of the entries' columns a reply carries.
enum class ReplyColumns { kAll, kAllButValues, kNone };

using SendResponse = std::function<absl::Status(v1::GetResponse&)>;

// Sends a page as GetResponses of about 512 KiB, which any gRPC client accepts. They refer to the
// entries' values without copying them.
absl::Status SendPage(std::span<const BoundView> views, const Page& page, ReplyColumns columns,
                      const SendResponse& send);

// The same for every page that `reader` has left.
absl::Status SendPages(std::span<const BoundView> views, PageReader& reader, ReplyColumns columns,
                       const SendResponse& send);

}  // namespace embank
