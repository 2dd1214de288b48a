#pragma once

#include <rocksdb/db.h>

#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "base/hash.h"
#include "base/system/file.h"
#include "storage/repair/location_writer.h"
#include "storage/repair/repair.h"
#include "storage/repair/survey.h"
#include "storage/rocks/files/blob_file.h"
#include "storage/rocks/files/manifest.h"

namespace embank {

// The tables that a repair writes. They are built by a RocksDB in a scratch folder, so memory does
// not grow with the store. Its files are numbered after the store's, so that they can join them.
class NewIndex {
 public:
  using PlacedKey = std::pair<Key, BlobLocation>;

  // If it `only_counts`, it stores no record's bytes.
  static absl::StatusOr<std::unique_ptr<NewIndex>> Create(const fs::path& scratch,
                                                          const Survey& survey, bool only_counts);
  ~NewIndex();

  // Has the keys lead into one of the store's whole blob files, which stays where it is.
  absl::Status AddBlobFile(const Key& view, const DatabaseFile& file,
                           std::span<const PlacedKey> records);
  // Call it once, after those and before the calls below.
  absl::Status EndBlobFiles();

  // Copies a record.
  absl::Status Add(const EntryKey& key, std::string_view record);
  bool Has(const EntryKey& key) const;
  // Notes a key whose record is damaged or gone. It counts as lost unless it is added.
  absl::Status NoteUnreadable(const EntryKey& key);

  struct Result {
    std::vector<RepairedView> views;  // Those with any entry, kept or lost.
    Manifest manifest;                // Of its own files, and the blob files that were added.
  };
  // Writes everything to the scratch folder. No call may follow.
  absl::StatusOr<Result> Finish();

 private:
  struct Family {
    rocksdb::ColumnFamilyHandle* handle = nullptr;
    std::vector<ListedBlobFile> added_blob_files;
  };

  NewIndex(fs::path scratch, const Survey& survey, bool only_counts);

  absl::Status Open();
  absl::Status ForEachKey(rocksdb::ColumnFamilyHandle* family,
                          absl::FunctionRef<void(std::string_view)> visit) const;
  ListedFamily List(rocksdb::ColumnFamilyHandle* family) const;

  const fs::path scratch_;
  const Survey& survey_;
  const bool only_counts_;
  rocksdb::WriteOptions unlogged_;
  std::unique_ptr<rocksdb::Env> env_;
  std::unique_ptr<rocksdb::DB> rocks_;
  std::vector<rocksdb::ColumnFamilyHandle*> handles_;
  std::map<Key, Family> families_;
  rocksdb::ColumnFamilyHandle* unreadable_ = nullptr;
  std::optional<LocationWriter> locations_;
};

}  // namespace embank
