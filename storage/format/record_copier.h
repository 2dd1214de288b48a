#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

#include "absl/container/inlined_vector.h"
#include "base/entry.h"
#include "base/hash.h"

namespace embank {

// Where one record's columns go.
struct RecordTarget {
  uint32_t rows;  // That there is room for. A record of any other number is refused.
  PerColumn<char*> columns;
  bool is_uncached;  // Then the values bypass the CPU's cache: see base/system/cpu_cache.h.
  bool truncated;    // Set from the record.
};

// Copies out the records of one view, where they are laid out as this version writes them. It
// refuses all others, and DecodeRecord then tells why. Thread-safe.
class RecordCopier {
 public:
  static constexpr uint32_t kNoRows = UINT32_MAX;

  explicit RecordCopier(const RowFormat& format);

  const RowFormat& format() const { return format_; }

  // It does unless the rows are so narrow that one more can fit into a section's padding.
  bool size_tells_rows() const { return size_tells_rows_; }
  // kNoRows if no number of rows gives that size.
  uint32_t RowsOfSize(size_t record_bytes) const {
    return record_bytes == bytes_of_one_row_ ? 1 : SearchRows(record_bytes);
  }

  // Without its columns. The checksum is not tested.
  std::optional<Entry> Describe(std::string_view header, size_t record_bytes) const;

  // Returns whether the record was whole and is `key`'s. It checks each byte after it has copied
  // it, so it also notices a file that is damaged meanwhile. It is safe to abandon.
  bool Copy(const EntryKey& key, std::string_view record, RecordTarget& target) const;

 private:
  struct Section {
    Column column;
    size_t bytes_per_row;
  };

  size_t RecordBytes(size_t rows) const;
  uint32_t SearchRows(size_t record_bytes) const;

  RowFormat format_;
  absl::InlinedVector<Section, kColumns.size()> sections_;
  size_t bytes_per_row_ = 0;
  size_t bytes_of_one_row_ = 0;  // As a record.
  bool size_tells_rows_ = false;
};

}  // namespace embank
