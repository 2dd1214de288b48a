// Models from the Hugging Face Hub, through the cache that its Python libraries use.

#pragma once

#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "base/model.h"
#include "base/system/file.h"
#include "model/hub/hub_name.h"
#include "model/spec/model_spec.h"

namespace embank {

class FileSource;

// Takes what it needs from a repository. It may be called again, with another source.
using RepositoryReader = absl::FunctionRef<absl::Status(FileSource& files)>;

struct HubModel {
  std::string commit;
  fs::path folder;
  ModelSpec spec;
};

// Downloads whatever of the model the cache lacks. When offline, or if the Hub can't be asked, uses
// the cache alone.
absl::StatusOr<HubModel> FetchFromHub(const HubName& name, const DownloadObserver& observer);

// Never uses the network. NOT_FOUND means that the model's files are not all known to be in the
// cache. Any other error is the loader's verdict on the files that are there.
absl::StatusOr<HubModel> FindInHubCache(const HubName& name);

// The same two for any reader. They return the commit.
absl::StatusOr<std::string> ReadFromHub(const HubName& name, const DownloadObserver& observer,
                                        RepositoryReader read);
absl::StatusOr<std::string> ReadFromHubCache(const HubName& name, RepositoryReader read);

// Where the cache has the model's files of that commit, if it has them.
fs::path CachedFolder(const HubName& name, const std::string& commit);

// Whether the cache has any file of that revision.
bool HasCachedFiles(const HubName& name);

}  // namespace embank
