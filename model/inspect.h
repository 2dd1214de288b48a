#pragma once

#include "absl/status/statusor.h"
#include "base/file.h"
#include "base/model_spec.h"

namespace embank {

class FileSource;

// Reads a model's configuration, fetches just the files that it needs, and fingerprints them.
// UNIMPLEMENTED names whatever part of the model embank does not run.
absl::StatusOr<ModelSpec> InspectModel(FileSource& source);

absl::StatusOr<ModelSpec> InspectFolder(const fs::path& folder);

}  // namespace embank
