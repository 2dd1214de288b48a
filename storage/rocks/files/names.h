// The names of the files in a RocksDB folder, and of its column families.

#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "base/hash.h"
#include "base/system/file.h"

namespace embank {

// Names the manifest, which lists the tables and blob files that are in use.
inline constexpr std::string_view kCurrentFile = "CURRENT";

enum class FileKind { kTable, kBlob, kLog, kManifest, kOptions };

struct DatabaseFile {
  FileKind kind;
  uint64_t number = 0;  // No two files share one.
  std::string name;
  uint64_t bytes = 0;

  bool MayHoldRecords() const {
    return kind == FileKind::kTable || kind == FileKind::kBlob ||
           (kind == FileKind::kLog && bytes > 0);
  }
};

struct ManifestPosition {
  uint64_t number = 0;
  uint64_t bytes = 0;

  auto operator<=>(const ManifestPosition&) const = default;
};

// Nothing if RocksDB gives no file that name.
std::optional<DatabaseFile> ParseFileName(std::string_view name);
std::string FileName(FileKind kind, uint64_t number);

// The numbered files, oldest first. None if there is no such folder.
absl::StatusOr<std::vector<DatabaseFile>> ListDatabaseFiles(const fs::path& folder);

// A family's name is its view's id, and then one of these for each time that it was rebuilt.
inline constexpr char kRebuiltMark = '+';

// Nothing for the catalog's family, or for one that a newer version has made.
std::optional<Key> ViewOfFamily(std::string_view name);

}  // namespace embank
