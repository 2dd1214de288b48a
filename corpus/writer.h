#pragma once

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "base/entry.h"
#include "base/system/file.h"

namespace embank {

// Streams entries into a file, which does not appear before Commit. docs/guides/corpora.md has the
// layouts.
class EntryWriter {
 public:
  // Refuses a name that is of no known format.
  static absl::Status CheckName(const fs::path& path);
  static absl::StatusOr<std::unique_ptr<EntryWriter>> Create(const fs::path& path,
                                                             const RowFormat& format);

  virtual ~EntryWriter() = default;

  // Null keeps the place of an input that failed.
  virtual absl::Status Append(const Entry* entry) = 0;

  // Returns the files that it has written.
  virtual absl::StatusOr<std::vector<fs::path>> Commit() = 0;
};

using CreatedWriter = absl::StatusOr<std::unique_ptr<EntryWriter>>;

CreatedWriter CreateNpy(const fs::path& path, const RowFormat& format);
CreatedWriter CreateSafetensors(const fs::path& path, const RowFormat& format);
CreatedWriter CreateParquet(const fs::path& path, const RowFormat& format);

}  // namespace embank
