#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "base/system/file.h"
#include "model/hub/hub.h"
#include "model/spec/model_spec.h"

namespace embank {

class FileSource;

// Reads a model's configuration, fetches just the files that it needs, and fingerprints them.
// UNIMPLEMENTED names whatever part of the model embank does not run, and a way to run it.
// With `downloads`, the base of an adapter is downloaded if the Hugging Face cache lacks it.
// `subfolder` is where the model is in `source`, such as a diffusers pipeline's "text_encoder".
absl::StatusOr<ModelSpec> InspectModel(FileSource& source, const std::string& subfolder,
                                       const DownloadObserver* downloads = nullptr);

absl::StatusOr<ModelSpec> InspectFolder(const fs::path& folder,
                                        const DownloadObserver* downloads = nullptr);

}  // namespace embank
