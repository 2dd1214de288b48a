// What RocksDB's errors mean to embank.

#pragma once

#include <rocksdb/status.h>

#include "absl/status/status.h"

namespace embank {

// Whether it means that a file's contents are lost, and not that they can't be had just now.
bool IsDamage(const rocksdb::Status& status);

// A busy refusal if it failed for want of a descriptor, and otherwise OK.
absl::Status CheckDescriptors(const rocksdb::Status& status);

// Damage is DATA_LOSS, and a full disk or quota RESOURCE_EXHAUSTED.
absl::Status FromRocksDb(const rocksdb::Status& status);

}  // namespace embank
