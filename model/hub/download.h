#pragma once

#include <string>

#include "absl/status/status.h"
#include "model/hub/cache.h"
#include "model/hub/client.h"
#include "model/hub/hub.h"

namespace embank {

// Makes `file`, which `listing` must have, appear in the cache's snapshot: whole and checked, or
// not at all. It resumes an earlier download. `observer` must not be empty.
absl::Status DownloadToCache(HubClient& client, const HubCache& cache, const HubListing& listing,
                             const std::string& file, const DownloadObserver& observer);

}  // namespace embank
