#include "storage/rocks/files/table_file.h"

#include <rocksdb/table.h>

#include "base/status.h"
#include "storage/rocks/status.h"

namespace embank {
namespace {

// Whatever is not the disk's fault comes of the file's contents, under any of several codes.
absl::Status FromTable(const rocksdb::Status& status) {
  if (status.ok() || status.IsIOError()) return FromRocksDb(status);
  return absl::DataLossError(FromRocksDb(status).message());
}

}  // namespace

absl::StatusOr<TableFile> TableFile::Open(const fs::path& path) {
  rocksdb::BlockBasedTableOptions uncached;
  uncached.no_block_cache = true;
  rocksdb::Options options;
  options.table_factory.reset(rocksdb::NewBlockBasedTableFactory(uncached));
  auto reader = std::make_unique<rocksdb::SstFileReader>(options);
  EMBANK_RETURN_IF_ERROR(FromTable(reader->Open(path)));
  return TableFile(std::move(reader));
}

absl::StatusOr<bool> TableFile::ForEachEntry(Visit visit) const {
  const std::unique_ptr<rocksdb::Iterator> it = reader_->NewTableIterator();
  rocksdb::ParsedEntryInfo entry;
  for (it->SeekToFirst(); it->Valid(); it->Next()) {
    if (!reader_->ParseTableIteratorKey(it->key(), &entry).ok()) return false;
    EMBANK_RETURN_IF_ERROR(visit(entry, it->value().ToStringView()));
  }
  const absl::Status status =
      FromTable(it->status().ok() ? reader_->VerifyChecksum() : it->status());
  if (absl::IsDataLoss(status)) return false;
  EMBANK_RETURN_IF_ERROR(status);
  return true;
}

}  // namespace embank
