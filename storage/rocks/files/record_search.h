// Finding the whole records in one of RocksDB's files, whatever has become of the rest of it.

#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "base/hash.h"
#include "base/system/file.h"
#include "storage/rocks/files/names.h"

namespace embank {

struct FoundRecord {
  EntryKey key;
  std::string_view bytes;  // Valid during the visit.
  uint64_t offset = 0;     // In a blob file.
};

using VisitRecord = absl::FunctionRef<absl::Status(const FoundRecord&)>;
using VisitDamaged = std::function<absl::Status(const EntryKey&)>;

// No file says which view a record is of, but the record's checksum covers that. So a record is
// whole, and its view is known, if it passes under one of `views`. `on_damaged` may be null. It
// gets the keys of what looks like a record, among whole ones of its view, and does not pass.
absl::Status SearchRecords(const fs::path& path, FileKind kind, std::span<const Key> views,
                           VisitRecord on_whole, const VisitDamaged& on_damaged = nullptr);

}  // namespace embank
