// The parts of a record, as docs/internals.md defines them.

#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "base/entry.h"
#include "base/hash.h"
#include "storage/format/checksum.h"

namespace embank::record_layout {

inline constexpr uint16_t kVersion = 1;
inline constexpr uint16_t kTruncatedFlag = 1;
inline constexpr size_t kAlignment = 16;

struct Header {
  uint64_t checksum;
  uint16_t version;
  uint16_t flags;
  uint8_t level;
  uint8_t dtype;
  uint8_t computed_in;
  uint8_t unused;
  uint32_t rows;
  uint32_t width;
  uint64_t reserved;

  // Whether this version writes such headers.
  bool IsKnown() const {
    return version == kVersion && (flags & ~kTruncatedFlag) == 0 && FromNumber<Level>(level) &&
           FromNumber<DType>(dtype) && FromNumber<DType>(computed_in);
  }

  RowFormat format() const {
    return {.level = static_cast<Level>(level), .dtype = static_cast<DType>(dtype), .width = width};
  }

  // Without its columns. Nothing unless it IsKnown.
  std::optional<Entry> Describe() const {
    if (!IsKnown()) return std::nullopt;
    return Entry{.format = format(),
                 .rows = rows,
                 .truncated = flags == kTruncatedFlag,
                 .computed_in = static_cast<DType>(computed_in)};
  }
};

struct SectionHeader {
  uint64_t tag;
  uint64_t size;
};
static_assert(sizeof(SectionHeader) == kAlignment);

inline size_t Aligned(size_t size) { return (size + kAlignment - 1) / kAlignment * kAlignment; }

// With its header. An empty column has no section.
inline size_t SectionBytes(size_t column_bytes) {
  return column_bytes == 0 ? 0 : sizeof(SectionHeader) + Aligned(column_bytes);
}

inline uint64_t ChecksumSeed(const EntryKey& key) {
  return Xxh3(key.Bytes().data(), key.Bytes().size(), 0);
}

}  // namespace embank::record_layout
