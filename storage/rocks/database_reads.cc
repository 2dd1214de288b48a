// The calls of Database that read records.

#include <endian.h>
#include <rocksdb/perf_level.h>

#include <bit>

#include "base/status.h"
#include "storage/format/record.h"
#include "storage/rocks/database.h"

namespace embank {
namespace {

// A record's own checksum covers its key too, and is many times faster than RocksDB's CRC.
rocksdb::ReadOptions Unchecked() {
  rocksdb::ReadOptions options;
  options.verify_checksums = false;
  return options;
}

}  // namespace

absl::StatusOr<RecordPtr> Database::ReadUnchecked(const Family& family, const Key& input) const {
  auto record = std::make_shared<rocksdb::PinnableSlice>();
  EMBANK_RETURN_IF_ERROR(
      FromRocksDb(rocks_->Get(Unchecked(), family.handle.get(), Bytes(input), record.get())));
  if (record->size() < kMinBlobBytes) {
    // It would pin the whole block that it lies in.
    const std::string copy = record->ToString();
    record->Reset();
    record->PinSelf(copy);
  }
  return record;
}

absl::StatusOr<RecordPtr> Database::ReadRecord(const Family& family, const Key& input) const {
  EMBANK_ASSIGN_OR_RETURN(RecordPtr record, ReadUnchecked(family, input));
  if (IsWholeRecord({family.view, input}, record->ToStringView())) return record;
  return absl::DataLossError("the record fails its checksum");
}

absl::StatusOr<Entry> Database::Read(const Family& family, const Key& input) const {
  EMBANK_ASSIGN_OR_RETURN(const RecordPtr record, ReadUnchecked(family, input));
  return DecodeRecord({family.view, input}, record->ToStringView(), record);
}

std::vector<absl::StatusOr<Entry>> Database::DescribeEach(const Family& family,
                                                          std::span<const Key> inputs) const {
  std::vector<rocksdb::Slice> keys;
  keys.reserve(inputs.size());
  for (const Key& input : inputs) keys.emplace_back(Bytes(input));
  std::vector<rocksdb::PinnableSlice> records(keys.size());
  std::vector<rocksdb::Status> statuses(keys.size());
  rocksdb::SetPerfLevel(rocksdb::kDisable);
  rocks_->MultiGet(Unchecked(), family.handle.get(), keys.size(), keys.data(), records.data(),
                   statuses.data());
  std::vector<absl::StatusOr<Entry>> entries;
  entries.reserve(keys.size());
  for (size_t i = 0; i < keys.size(); ++i) {
    if (statuses[i].ok()) {
      entries.push_back(DecodeRecord({family.view, inputs[i]}, records[i].ToStringView(), nullptr));
      if (entries.back().ok()) entries.back()->columns = {};
    } else {
      // One damaged blob can fail those that were read with it.
      entries.push_back(statuses[i].IsNotFound() ? absl::NotFoundError("")
                                                 : Read(family, inputs[i]));
    }
  }
  return entries;
}

absl::Status Database::ForEachKey(const Family& family,
                                  absl::FunctionRef<absl::Status(const Key&)> visit) const {
  rocksdb::ReadOptions options = Unchecked();
  options.fill_cache = false;
  options.allow_unprepared_value = true;
  absl::Status damage;
  // Keys are hashes, so their first bytes tell how far along they are. Past damage, ever longer
  // leaps find where it ends.
  for (uint64_t start = 0, leap = 1; start <= UINT32_MAX; start += leap, leap *= 2) {
    const std::unique_ptr<rocksdb::Iterator> it(rocks_->NewIterator(options, family.handle.get()));
    const uint32_t first_bytes = htobe32(start);
    for (it->Seek({reinterpret_cast<const char*>(&first_bytes), sizeof(first_bytes)}); it->Valid();
         it->Next()) {
      Key key{};
      it->key().ToStringView().copy(key.data(), key.size());
      EMBANK_RETURN_IF_ERROR(visit(key));
      const auto parts = std::bit_cast<std::array<uint32_t, 4>>(key);
      if (const uint64_t reached = be32toh(parts[0]); reached > start) {
        start = reached;
        leap = 1;
      }
    }
    if (it->status().ok()) break;
    damage = FromRocksDb(it->status());
    if (!absl::IsDataLoss(damage)) break;
  }
  return damage;
}

}  // namespace embank
