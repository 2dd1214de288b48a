#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "base/dataset.h"
#include "base/hash.h"
#include "base/system/file.h"
#include "storage/datasets/file_format.h"

namespace embank {

class Database;

// Streams rows into a data set's file, which has no name yet, and so leaves nothing if it is
// killed.
class DatasetWriter {
 public:
  // It leaves `database` the room on disk that its write buffers need.
  static absl::StatusOr<std::unique_ptr<DatasetWriter>> Create(const fs::path& folder,
                                                               const Database& database,
                                                               const DatasetHeader& header);

  absl::Status Add(const DatasetRow& row);
  // Waits for the disk. Only `id` and `file` may be called afterwards.
  absl::Status Finish();

  const std::string& id() const { return footer_.id; }  // Empty until then.
  PendingFile& file() { return inputs_.file; }

 private:
  struct Section {
    uint64_t size() const { return written + unwritten.size(); }

    PendingFile file;
    std::string unwritten;
    uint64_t written = 0;
  };

  DatasetWriter(const Database& database, const DatasetHeader& header, PendingFile inputs,
                PendingFile heads, PendingFile index);

  absl::Status Flush(Section& section, size_t least_bytes) const;

  const Database& database_;
  DatasetFooter footer_;
  Sha256 digest_;
  Section inputs_;  // The others are appended to it in the end.
  Section heads_;
  Section index_;
};

}  // namespace embank
