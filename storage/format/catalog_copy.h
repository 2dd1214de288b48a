// A second copy of a store's catalog, in a file outside RocksDB, so that no one file holds the only
// names of its models and views.

#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "base/system/file.h"

namespace embank {

using CatalogEntries = std::map<std::string, std::string, std::less<>>;

inline constexpr std::string_view kCatalogCopyFile = "catalog";

inline constexpr std::string_view kNamePrefix = "name/";
inline constexpr std::string_view kModelPrefix = "model/";
inline constexpr std::string_view kViewPrefix = "view/";
// Counts the catalog's changes, and so tells which of its two copies is the newer.
inline constexpr std::string_view kGenerationKey = "generation";

uint64_t GenerationOf(const CatalogEntries& entries);

// Each line has its own checksum, and this passes over those that fail. A missing file is empty.
absl::StatusOr<CatalogEntries> ReadCatalogCopy(const fs::path& store, bool* is_damaged = nullptr);
absl::Status WriteCatalogCopy(const fs::path& store, const CatalogEntries& entries);

// All that either has. Where they differ, the newer wins. If they are of one generation, RocksDB's
// wins unless it `may_have_gaps`, since an earlier version of embank changes it without counting.
CatalogEntries JoinCatalogs(CatalogEntries in_rocksdb, CatalogEntries copy, bool may_have_gaps);

}  // namespace embank
