// Models that a worker in Python runs.

#pragma once

#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "base/model.h"
#include "base/system/file.h"

namespace embank {

class WorkerStarter;

struct PythonModel {
  ModelDescription description;
  bool has_new_fingerprint = false;  // As in worker.proto.
};

// Such a worker hashes its own revision into the fingerprint.
inline constexpr int kPythonRevision = 1;

struct PythonSource {
  std::string interpreter;
  std::string factory;  // MODULE:FUNCTION[:ARGUMENT]
  fs::path directory;   // Where it runs, and looks for modules first.

  bool operator==(const PythonSource&) const = default;
};

// `text` is python:INTERPRETER:MODULE:FUNCTION[:ARGUMENT].
absl::StatusOr<PythonSource> ParsePythonSource(std::string_view text, const fs::path& directory);

// Has a worker load the model, which is the only way to learn its fingerprint.
absl::StatusOr<PythonModel> DescribePythonModel(WorkerStarter& starter, const PythonSource& source);

}  // namespace embank
