#pragma once

#include <cstdint>
#include <memory>
#include <span>

#include "absl/status/statusor.h"
#include "base/system/file.h"
#include "corpus/record.h"

namespace embank {

// What a file is read as, unless a format is stated.
CorpusFormat FormatByName(const fs::path& path);

// What a folder counts as in RecordReader::position, since it would take long to learn its size.
inline constexpr uint64_t kFolderBytes = 1 << 20;

// "-" is standard input, and a folder holds captions.
absl::StatusOr<std::unique_ptr<RecordReader>> OpenCorpus(const fs::path& path,
                                                         const ReadOptions& options);

// Takes the first of `paths`. With a caption file, it also takes those that follow it.
absl::StatusOr<std::unique_ptr<RecordReader>> OpenNextCorpus(std::span<const fs::path>& paths,
                                                             const ReadOptions& options);

}  // namespace embank
