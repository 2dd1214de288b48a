// Reading one table by itself, with no database around it.

#pragma once

#include <rocksdb/sst_file_reader.h>
#include <rocksdb/types.h>

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "base/system/file.h"

namespace embank {

class TableFile {
 public:
  using Visit =
      absl::FunctionRef<absl::Status(const rocksdb::ParsedEntryInfo&, std::string_view value)>;

  // DATA_LOSS if the parts that describe it are damaged.
  static absl::StatusOr<TableFile> Open(const fs::path& path);

  std::string family_name() const { return reader_->GetTableProperties()->column_family_name; }
  uint32_t family_id() const { return reader_->GetTableProperties()->column_family_id; }

  // Visits its entries, deletions too, up to any damage. Returns whether the whole file is sound.
  absl::StatusOr<bool> ForEachEntry(Visit visit) const;

 private:
  explicit TableFile(std::unique_ptr<rocksdb::SstFileReader> reader) : reader_(std::move(reader)) {}

  std::unique_ptr<rocksdb::SstFileReader> reader_;
};

}  // namespace embank
