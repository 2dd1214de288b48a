// The layout of a blob file, as db/blob/blob_log_format.h in RocksDB's source defines it: a header,
// each record after its key and 32 bytes that describe it, and a footer.

#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/hash.h"
#include "base/system/file.h"

namespace embank {

inline constexpr size_t kBlobHeaderBytes = 30;
inline constexpr size_t kBytesBeforeBlob = 32 + sizeof(Key);
inline constexpr size_t kBlobFooterBytes = 32;

// The id of the file's family. Nothing if the header is damaged.
std::optional<uint32_t> ParseBlobHeader(std::string_view header);
// False too if the file can't be read.
bool HasBlobFooter(const fs::path& path);

// What a table has in place of a record that lies in a blob file.
struct BlobLocation {
  uint64_t file = 0;
  uint64_t offset = 0;
  uint64_t bytes = 0;
};

std::string SerializeBlobLocation(const BlobLocation& place);
std::optional<BlobLocation> ParseBlobLocation(std::string_view bytes);

}  // namespace embank
