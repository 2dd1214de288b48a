// The bytes of one stored entry, as docs/store-format.md defines them.

#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "base/entry.h"
#include "storage/keys.h"

namespace embank {

// About what an entry takes on disk, with its key and RocksDB's own bytes.
size_t StoredBytes(const RowFormat& format, size_t rows);

std::string EncodeRecord(const EntryKey& key, const Entry& entry);

// The entry points into `record`, which `storage` must keep alive. DATA_LOSS unless `record` is
// whole and was written for `key`.
absl::StatusOr<Entry> DecodeRecord(const EntryKey& key, std::string_view record,
                                   std::shared_ptr<const void> storage);

}  // namespace embank
