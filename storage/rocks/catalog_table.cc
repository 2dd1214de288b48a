#include "storage/rocks/catalog_table.h"

#include <rocksdb/write_batch.h>

#include <memory>
#include <utility>

#include "base/status.h"
#include "storage/rocks/database.h"

namespace embank {

absl::Status CatalogTable::Load() {
  CatalogEntries in_rocksdb;
  const std::unique_ptr<rocksdb::Iterator> it(database_.rocks().NewIterator({}));
  for (it->SeekToFirst(); it->Valid(); it->Next())
    in_rocksdb.emplace(it->key().ToStringView(), it->value().ToStringView());
  const absl::Status status = FromRocksDb(it->status());
  is_damaged_ = absl::IsDataLoss(status);
  if (!is_damaged_) EMBANK_RETURN_IF_ERROR(status);

  const StoreFolder& folder = database_.folder();
  EMBANK_ASSIGN_OR_RETURN(const CatalogEntries copy, ReadCatalogCopy(folder.held()));
  const absl::MutexLock write_lock(write_mutex_);
  const absl::MutexLock lock(mutex_);
  entries_ = JoinCatalogs(in_rocksdb, copy, is_damaged_ || folder.inspection().was_left_open);
  is_copy_stale_ = copy != entries_;
  for (const auto& [key, value] : entries_) {
    const auto found = in_rocksdb.find(key);
    if (found == in_rocksdb.end() || found->second != value) unwritten_[key] = value;
  }
  return absl::OkStatus();
}

absl::StatusOr<std::string> CatalogTable::Find(std::string_view prefix,
                                               std::string_view name) const {
  const absl::ReaderMutexLock lock(mutex_);
  const auto found = entries_.find(absl::StrCat(prefix, name));
  if (found == entries_.end()) return absl::NotFoundError("");
  return found->second;
}

CatalogEntries CatalogTable::List(std::string_view prefix) const {
  const absl::ReaderMutexLock lock(mutex_);
  CatalogEntries listed;
  for (auto it = entries_.lower_bound(prefix);
       it != entries_.end() && it->first.starts_with(prefix); ++it)
    listed.emplace(it->first.substr(prefix.size()), it->second);
  return listed;
}

absl::Status CatalogTable::Put(const CatalogEntries& entries) {
  const absl::MutexLock lock(write_mutex_);
  Changes changes;
  for (const auto& [key, value] : entries) {
    if (const absl::StatusOr<std::string> now = Find("", key); !now.ok() || *now != value)
      changes[key] = value;
  }
  if (changes.empty()) return absl::OkStatus();
  EMBANK_RETURN_IF_ERROR(database_.CheckInPlace());
  EMBANK_RETURN_IF_ERROR(Write(std::move(changes)));
  SaveCopy();
  return absl::OkStatus();
}

void CatalogTable::Erase(const std::vector<std::string>& keys) {
  const absl::MutexLock lock(write_mutex_);
  for (const std::string& key : keys) unwritten_[key] = std::nullopt;
  Apply(unwritten_);
  is_copy_stale_ = true;
  Write({}).IgnoreError();
  SaveCopy();
}

void CatalogTable::Save() {
  const absl::MutexLock lock(write_mutex_);
  // What is damaged would seem to be lacking at every open.
  if (!unwritten_.empty() && !is_damaged_) Write({}).IgnoreError();
  SaveCopy();
}

absl::Status CatalogTable::Write(Changes changes) {
  {
    const absl::ReaderMutexLock lock(mutex_);
    changes.emplace(kGenerationKey, absl::StrCat(GenerationOf(entries_) + 1));
  }
  changes.insert(unwritten_.begin(), unwritten_.end());
  rocksdb::WriteBatch batch;
  for (const auto& [key, value] : changes)
    (value ? batch.Put(key, *value) : batch.Delete(key)).PermitUncheckedError();
  rocksdb::WriteOptions durable;
  durable.sync = true;
  EMBANK_RETURN_IF_ERROR(database_.FromWrite(database_.rocks().Write(durable, &batch)));
  Apply(changes);
  unwritten_.clear();
  is_copy_stale_ = true;
  return absl::OkStatus();
}

void CatalogTable::Apply(const Changes& changes) {
  const absl::MutexLock lock(mutex_);
  for (const auto& [key, value] : changes) {
    if (value) {
      entries_[key] = *value;
    } else {
      entries_.erase(key);
    }
  }
}

void CatalogTable::SaveCopy() {
  const StoreFolder& folder = database_.folder();
  if (is_copy_stale_ && folder.HoldsItsFiles())
    is_copy_stale_ = !WriteCatalogCopy(folder.held(), List("")).ok();
}

}  // namespace embank
