#pragma once

#include "absl/status/statusor.h"
#include "base/system/file.h"
#include "model/hub/hub.h"
#include "model/spec/model_spec.h"

namespace embank {

class FileSource;

// Reads a model's configuration, fetches just the files that it needs, and fingerprints them.
// UNIMPLEMENTED names whatever part of the model embank does not run, and a way to run it.
// With `downloads`, the base of an adapter is downloaded if the Hugging Face cache lacks it.
absl::StatusOr<ModelSpec> InspectModel(FileSource& source,
                                       const DownloadObserver* downloads = nullptr);

absl::StatusOr<ModelSpec> InspectFolder(const fs::path& folder,
                                        const DownloadObserver* downloads = nullptr);

}  // namespace embank
