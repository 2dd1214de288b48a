#include "storage/repair/location_writer.h"

#include <endian.h>
#include <rocksdb/write_batch.h>

#include <algorithm>
#include <span>
#include <string>
#include <tuple>
#include <utility>

#include "base/status.h"
#include "storage/rocks/files/coding.h"
#include "storage/rocks/status.h"

namespace embank {
namespace {

constexpr size_t kGroupItems = 1 << 19;

// WriteBatch has no call for the place of a blob, but takes one in its serialized form: a sequence
// number, a count, and then each key and value after a tag and a family.
rocksdb::WriteBatch BatchOf(std::span<const LocationWriter::Item> items) {
  constexpr char kBlobPlaceTag = 0x10;
  std::string bytes;
  AppendFixed(bytes, uint64_t{0});
  AppendFixed(bytes, static_cast<uint32_t>(items.size()));
  for (const auto& [family, input, location] : items) {
    bytes.push_back(kBlobPlaceTag);
    AppendVarint(bytes, family);
    AppendWithLength(bytes, Bytes(input));
    AppendWithLength(bytes, SerializeBlobLocation(location));
  }
  return rocksdb::WriteBatch(std::move(bytes));
}

absl::Status SortAndWrite(rocksdb::DB& rocks, std::vector<LocationWriter::Item> items) {
  // Keys are hashes, so their first bytes all but always decide.
  std::ranges::sort(items, {}, [](const LocationWriter::Item& item) {
    return std::tuple(item.family, be64toh(FixedAt<uint64_t>(Bytes(item.input), 0)),
                      item.location.file);
  });
  rocksdb::WriteBatch batch = BatchOf(items);
  rocksdb::WriteOptions unlogged;
  unlogged.disableWAL = true;
  return FromRocksDb(rocks.Write(unlogged, &batch));
}

}  // namespace

absl::Status LocationWriter::Add(uint32_t family, const Key& input, const BlobLocation& location) {
  group_.push_back({family, input, location});
  return group_.size() < kGroupItems ? absl::OkStatus() : StartWriting();
}

absl::Status LocationWriter::StartWriting() {
  if (writing_.valid()) EMBANK_RETURN_IF_ERROR(writing_.get());
  writing_ =
      std::async(std::launch::async, SortAndWrite, std::ref(rocks_), std::exchange(group_, {}));
  return absl::OkStatus();
}

absl::Status LocationWriter::Finish() {
  EMBANK_RETURN_IF_ERROR(StartWriting());
  return writing_.get();
}

}  // namespace embank
