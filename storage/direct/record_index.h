#pragma once

#include <rocksdb/db.h>

#include <array>
#include <atomic>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/base/thread_annotations.h"
#include "absl/container/flat_hash_set.h"
#include "absl/synchronization/mutex.h"
#include "base/hash.h"
#include "storage/direct/mapped_file.h"
#include "storage/direct/position_table.h"
#include "storage/direct/shared_cache.h"
#include "storage/rocks/options.h"

namespace embank {

// Tells where one view's records lie, so that they can be read without RocksDB.
//
// Asking RocksDB for one key takes twenty times as long as listing one. So the keys are divided
// into ranges, and a range that has been asked about often enough is listed into a hash table.
//
// What it tells may be out of date or damaged, so the reader checks each record. Thread-safe.
class RecordIndex {
 public:
  using Holders = std::vector<std::shared_ptr<const void>>;

  // `rocks` and `family` must outlive it.
  RecordIndex(rocksdb::DB& rocks, rocksdb::ColumnFamilyHandle& family, fs::path folder,
              const RocksDbOptions& options);
  ~RecordIndex() { Clear(); }

  // Fills in those of `records` that are empty, where it finds them, and adds what keeps them valid
  // to `holders`. It reads no blob. With `needs_all`, it stops at the first that it does not find.
  // Returns whether all that it has not found are surely missing.
  bool Locate(std::span<const Key> inputs, bool needs_all, std::span<std::string_view> records,
              Holders& holders);

  // For a record that was not whole. It may have been replaced, or its file cut short.
  void Recheck(const Key& input);
  void Clear();

  // Of the view's blob files.
  uint64_t blob_bytes() const { return blob_bytes_; }
  // Whether a flush would speed up what is being read. It then starts to count afresh.
  bool TakeWishToFlush(bool have_writes_stopped);

 private:
  static constexpr size_t kRanges = 64;

  struct Range {
    PositionTable positions;
    // These lie in tables, which move with each compaction. They are as if in file number 0.
    std::string small_records;
  };
  class Search;

  static size_t RangeOf(const Key& input) {
    return static_cast<uint8_t>(input[0]) / (256 / kRanges);
  }

  // Null unless the look-up that has just been made tips the balance.
  std::shared_ptr<const Range> ListIfWorthIt(size_t range, size_t bytes_per_key);
  std::shared_ptr<const Range> List(size_t range) const;
  void UpdateSizes();
  fs::path PathOf(uint32_t file) const;
  std::shared_ptr<const MappedFile> Map(uint32_t file);

  rocksdb::DB& rocks_;
  rocksdb::ColumnFamilyHandle& family_;
  const fs::path folder_;
  SharedCache<Range> ranges_;
  SharedCache<MappedFile> files_;
  std::array<std::atomic<uint64_t>, kRanges> look_ups_{};  // That a new list would have spared.
  std::array<std::atomic<bool>, kRanges> is_being_listed_{};
  std::atomic<uint64_t> keys_per_range_ = 0;
  std::atomic<uint64_t> blob_bytes_ = 0;
  std::atomic<uint64_t> buffer_reads_ = 0;
  absl::Mutex clearing_;  // Shared while a range is listed, which must not outlast a Clear.
  absl::Mutex mutex_;
  absl::flat_hash_set<uint32_t> mapped_ ABSL_GUARDED_BY(mutex_);  // Now or earlier.
};

}  // namespace embank
