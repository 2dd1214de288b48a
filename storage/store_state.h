// What store.cc and store_upkeep.cc share.

#pragma once

#include <array>
#include <memory>

#include "absl/synchronization/mutex.h"
#include "storage/direct/read_ahead.h"
#include "storage/fault_recovery.h"
#include "storage/rocks/database.h"
#include "storage/size_limit.h"
#include "storage/store.h"
#include "storage/write_pacer.h"

namespace embank {

struct Store::State {
  State(std::unique_ptr<Database> own, std::unique_ptr<Database> base, const StoreOptions& options);

  // Returns the record that was there already, or else null.
  absl::StatusOr<RecordPtr> PutIfAbsent(const ViewId& view, const Key& input,
                                        std::string_view record);
  // Takes the models and names of `source` that this store lacks, and lines of unknown kinds.
  absl::Status ImportCatalog(const Database& source);

  absl::Mutex& KeyMutex(const Key& input) {
    return key_mutexes[static_cast<uint8_t>(input[0]) % key_mutexes.size()];
  }

  const std::unique_ptr<Database> own;
  const std::unique_ptr<Database> base;  // May be null.
  const size_t max_views;
  ReadAhead read_ahead;
  SizeLimit limit;
  absl::Mutex catalog_mutex;
  absl::Mutex families_mutex;  // Writers of entries share it, and who drops a family has it alone.
  std::array<absl::Mutex, 64> key_mutexes;
  WritePacer pacer;
  FaultRecovery fault_recovery;
};

}  // namespace embank
