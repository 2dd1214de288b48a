// Models from the Hugging Face Hub, through the cache that its Python libraries use.

#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "base/file.h"
#include "base/model_spec.h"
#include "model/model_name.h"

namespace embank {

// Called as a file arrives, last with `done` equal to `total`. Returning false cancels.
using DownloadObserver = std::function<bool(std::string_view file, uint64_t done, uint64_t total)>;

struct HubModel {
  std::string commit;
  fs::path folder;
  ModelSpec spec;
};

// Downloads whatever of the model the cache lacks. When offline, or if the Hub can't be asked, uses
// the cache alone.
absl::StatusOr<HubModel> FetchFromHub(const HubName& name, const DownloadObserver& observer);

// Never uses the network.
absl::StatusOr<HubModel> FindInHubCache(const HubName& name);

}  // namespace embank
