// Writing a manifest. RocksDB has no call that makes one for blob files that exist already.

#pragma once

#include <rocksdb/metadata.h>

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "base/system/file.h"

namespace embank {

struct ListedBlobFile {
  uint64_t number = 0;
  uint64_t records = 0;
  uint64_t record_bytes = 0;  // The file's size, less its header and footer.
};

struct ListedFamily {
  uint32_t id = 0;  // 0 is the catalog's. A blob file's header must have that of its family.
  std::string name;
  std::vector<ListedBlobFile> blob_files;
  std::vector<rocksdb::SstFileMetaData> tables;  // They all go to level 0.
};

struct Manifest {
  uint64_t number = 1;  // Greater than that of any other file.
  uint64_t last_sequence = 0;
  std::vector<ListedFamily> families;
};

// Makes `folder` a database that was closed cleanly, with the files that `manifest` lists.
absl::Status InstallManifest(const fs::path& folder, const Manifest& manifest);

}  // namespace embank
