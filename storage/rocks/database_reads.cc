// The calls of Database that read records.

#include <endian.h>

#include <bit>

#include "base/status.h"
#include "storage/format/record.h"
#include "storage/rocks/database.h"

namespace embank {

absl::StatusOr<RecordPtr> Database::ReadBytes(const Family& family, const Key& input,
                                              Tables tables) const {
  rocksdb::ReadOptions options;
  options.verify_checksums = tables == Tables::kUnchecked;
  auto record = std::make_shared<rocksdb::PinnableSlice>();
  EMBANK_RETURN_IF_ERROR(
      FromRocksDb(rocks_->Get(options, family.handle.get(), Bytes(input), record.get())));
  if (record->size() <= kMostBytesInTable) {
    // It would pin the whole block that it lies in.
    const std::string copy = record->ToString();
    record->Reset();
    record->PinSelf(copy);
  }
  return record;
}

absl::StatusOr<RecordPtr> Database::ReadRecord(const Family& family, const Key& input,
                                               Tables tables) const {
  EMBANK_ASSIGN_OR_RETURN(RecordPtr record, ReadBytes(family, input, tables));
  if (IsWholeRecord({family.view, input}, record->ToStringView())) return record;
  return absl::DataLossError("the record fails its checksum");
}

absl::StatusOr<Entry> Database::Read(const Family& family, const Key& input) const {
  EMBANK_ASSIGN_OR_RETURN(const RecordPtr record, ReadBytes(family, input, Tables::kUnchecked));
  return DecodeRecord({family.view, input}, record->ToStringView(), record);
}

absl::Status Database::ForEachKey(const Family& family,
                                  absl::FunctionRef<absl::Status(const Key&)> visit) const {
  rocksdb::ReadOptions options;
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
