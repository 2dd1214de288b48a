#include "storage/repair/new_index.h"

#include <algorithm>

#include "base/hash.h"
#include "base/status.h"
#include "storage/rocks/files/coding.h"
#include "storage/rocks/guarded_disk.h"
#include "storage/rocks/options.h"
#include "storage/rocks/status.h"

namespace embank {
namespace {

constexpr size_t kWritingCacheBytes = size_t{512} << 20;

absl::StatusOr<uint64_t> NextFileNumber(const fs::path& folder) {
  EMBANK_ASSIGN_OR_RETURN(const std::vector<DatabaseFile> files, ListDatabaseFiles(folder));
  return files.empty() ? 1 : files.back().number + 1;
}

}  // namespace

NewIndex::NewIndex(fs::path scratch, const Survey& survey, bool only_counts)
    : scratch_(std::move(scratch)),
      survey_(survey),
      only_counts_(only_counts),
      env_(rocksdb::NewCompositeEnv(Disk())) {
  unlogged_.disableWAL = true;
}

absl::StatusOr<std::unique_ptr<NewIndex>> NewIndex::Create(const fs::path& scratch,
                                                           const Survey& survey, bool only_counts) {
  std::unique_ptr<NewIndex> index(new NewIndex(scratch, survey, only_counts));
  EMBANK_RETURN_IF_ERROR(index->Open());
  return index;
}

absl::Status NewIndex::Open() {
  RocksDbOptions options = MakeRocksDbOptions(kWritingCacheBytes);
  options.database.env = env_.get();
  options.database.avoid_flush_during_shutdown = true;
  // A compaction would look for the blob files, which this database does not have.
  options.view.disable_auto_compactions = true;
  // So that each sorted group of a LocationWriter starts an empty buffer.
  options.view.write_buffer_size = 24 << 20;

  // Only a manifest of our own can choose the families' ids and the files' numbers.
  Manifest empty;
  EMBANK_ASSIGN_OR_RETURN(empty.number, NextFileNumber(survey_.folder));
  std::vector<rocksdb::ColumnFamilyDescriptor> descriptors;
  for (const auto& [view, id] : survey_.family_ids) {
    empty.families.push_back({.id = id, .name = Hex(view)});
    descriptors.emplace_back(Hex(view), options.view);
  }
  descriptors.emplace_back(rocksdb::kDefaultColumnFamilyName, options.catalog);
  EMBANK_RETURN_IF_ERROR(InstallManifest(scratch_, empty));
  EMBANK_RETURN_IF_ERROR(
      FromRocksDb(rocksdb::DB::Open(options.database, scratch_, descriptors, &handles_, &rocks_)));
  for (size_t i = 0; const auto& [view, id] : survey_.family_ids)
    families_[view].handle = handles_[i++];
  EMBANK_RETURN_IF_ERROR(
      FromRocksDb(rocks_->CreateColumnFamily(options.view, "unreadable", &unreadable_)));
  handles_.push_back(unreadable_);
  locations_.emplace(*rocks_);
  for (const auto& [key, value] : survey_.catalog)
    EMBANK_RETURN_IF_ERROR(FromRocksDb(rocks_->Put(unlogged_, key, value)));
  return absl::OkStatus();
}

NewIndex::~NewIndex() {
  locations_.reset();
  for (rocksdb::ColumnFamilyHandle* handle : handles_) delete handle;
}

absl::Status NewIndex::AddBlobFile(const Key& view, const DatabaseFile& file,
                                   std::span<const PlacedKey> records) {
  Family& family = families_.at(view);
  family.added_blob_files.push_back(
      {.number = file.number,
       .records = records.size(),
       .record_bytes = file.bytes - kBlobHeaderBytes - kBlobFooterBytes});
  for (const auto& [input, location] : records)
    EMBANK_RETURN_IF_ERROR(locations_->Add(family.handle->GetID(), input, location));
  return absl::OkStatus();
}

absl::Status NewIndex::EndBlobFiles() {
  EMBANK_RETURN_IF_ERROR(locations_->Finish());
  // Copies get tables of their own. RocksDB would delete the blob files that it writes for them if
  // their table also led into an older blob file, which it does not know.
  return FromRocksDb(rocks_->Flush({}, handles_));
}

absl::Status NewIndex::Add(const EntryKey& key, std::string_view record) {
  return FromRocksDb(rocks_->Put(unlogged_, families_.at(key.view).handle, Bytes(key.input),
                                 only_counts_ ? "" : record));
}

bool NewIndex::Has(const EntryKey& key) const {
  // The place of a blob gives an error here, since this database does not have the file.
  rocksdb::PinnableSlice record;
  const rocksdb::Status status =
      rocks_->Get({}, families_.at(key.view).handle, Bytes(key.input), &record);
  return status.ok() || status.IsCorruption();
}

absl::Status NewIndex::NoteUnreadable(const EntryKey& key) {
  return FromRocksDb(rocks_->Put(unlogged_, unreadable_, key.Bytes(), ""));
}

absl::Status NewIndex::ForEachKey(rocksdb::ColumnFamilyHandle* family,
                                  absl::FunctionRef<void(std::string_view)> visit) const {
  rocksdb::ReadOptions options;
  options.fill_cache = false;
  options.allow_unprepared_value = true;
  const std::unique_ptr<rocksdb::Iterator> it(rocks_->NewIterator(options, family));
  for (it->SeekToFirst(); it->Valid(); it->Next()) visit(it->key().ToStringView());
  return FromRocksDb(it->status());
}

ListedFamily NewIndex::List(rocksdb::ColumnFamilyHandle* family) const {
  rocksdb::ColumnFamilyMetaData files;
  rocks_->GetColumnFamilyMetaData(family, &files);
  ListedFamily listed{.id = family->GetID(), .name = family->GetName()};
  for (const rocksdb::BlobMetaData& blob : files.blob_files)
    listed.blob_files.push_back(
        {blob.blob_file_number, blob.total_blob_count, blob.total_blob_bytes});
  listed.tables = files.levels.front().files;
  return listed;
}

absl::StatusOr<NewIndex::Result> NewIndex::Finish() {
  EMBANK_RETURN_IF_ERROR(FromRocksDb(rocks_->Flush({}, handles_)));
  std::map<Key, int64_t> lost;
  EMBANK_RETURN_IF_ERROR(ForEachKey(unreadable_, [&](std::string_view bytes) {
    if (const auto key = FixedAt<EntryKey>(bytes, 0); !Has(key)) ++lost[key.view];
  }));
  Result result{.manifest = {.last_sequence = rocks_->GetLatestSequenceNumber(),
                             .families = {List(rocks_->DefaultColumnFamily())}}};
  for (const auto& [view, family] : families_) {
    RepairedView counts{.id = {.hash = view}, .lost = lost[view]};
    EMBANK_RETURN_IF_ERROR(ForEachKey(family.handle, [&](std::string_view) { ++counts.kept; }));
    const auto line = survey_.catalog.find(absl::StrCat(kViewPrefix, Hex(view)));
    if (line != survey_.catalog.end()) counts.id.canonical_text = line->second;
    if (counts.kept + counts.lost > 0) result.views.push_back(counts);
    if (counts.kept == 0) continue;
    ListedFamily& listed = result.manifest.families.emplace_back(List(family.handle));
    std::ranges::copy(family.added_blob_files, std::back_inserter(listed.blob_files));
  }
  EMBANK_ASSIGN_OR_RETURN(result.manifest.number, NextFileNumber(scratch_));
  return result;
}

}  // namespace embank
