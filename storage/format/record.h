// The bytes of one stored entry, as docs/internals.md defines them.

#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "base/entry.h"
#include "base/hash.h"

namespace embank {

inline constexpr size_t kRecordHeaderBytes = 32;

size_t RecordBytes(const RowFormat& format, size_t rows);
// Returns the part of `records` that it has added.
std::string_view AppendRecord(const EntryKey& key, const Entry& entry, std::string& records);
std::string EncodeRecord(const EntryKey& key, const Entry& entry);

// The entry points into `record`, which `storage` must keep alive. DATA_LOSS unless `record` is
// whole and was written for `key`. UNIMPLEMENTED if it is, but only a newer version can read it.
absl::StatusOr<Entry> DecodeRecord(const EntryKey& key, std::string_view record,
                                   std::shared_ptr<const void> storage);

// These three hold for the records of every version.
bool IsWholeRecord(const EntryKey& key, std::string_view record);
bool IsRecordLength(uint64_t bytes);
// A quick test of kRecordHeaderBytes bytes, which few others pass.
inline bool MayStartRecord(std::string_view header) { return header[8] != 0 && header[9] == 0; }

// The length of the record that this version writes with such a header, if it writes any.
std::optional<uint64_t> RecordLength(std::string_view header);

}  // namespace embank
