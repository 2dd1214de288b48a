#pragma once

#include <memory>

#include "absl/status/statusor.h"
#include "base/system/file.h"
#include "corpus/record.h"

namespace embank {

// What a file is read as, unless a format is stated.
CorpusFormat FormatByName(const fs::path& path);

// "-" is standard input.
absl::StatusOr<std::unique_ptr<RecordReader>> OpenCorpus(const fs::path& path,
                                                         const ReadOptions& options);

}  // namespace embank
