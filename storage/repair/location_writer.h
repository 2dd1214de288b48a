#pragma once

#include <rocksdb/db.h>

#include <cstdint>
#include <future>
#include <vector>

#include "absl/status/status.h"
#include "base/hash.h"
#include "storage/rocks/files/blob_file.h"

namespace embank {

// Writes keys that lead into blob files. RocksDB takes keys many times faster in order, so they are
// sorted in large groups, on another thread while the next group is collected.
class LocationWriter {
 public:
  explicit LocationWriter(rocksdb::DB& rocks) : rocks_(rocks) {}

  // Of two locations for one key, that in the newer file wins.
  absl::Status Add(uint32_t family, const Key& input, const BlobLocation& location);
  // Waits until RocksDB has all that was added.
  absl::Status Finish();

  struct Item {
    uint32_t family;
    Key input;
    BlobLocation location;
  };

 private:
  absl::Status StartWriting();

  rocksdb::DB& rocks_;
  std::vector<Item> group_;
  std::future<absl::Status> writing_;
};

}  // namespace embank
