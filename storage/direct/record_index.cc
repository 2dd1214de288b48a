#include "storage/direct/record_index.h"

#include <rocksdb/utilities/debug.h>

#include <algorithm>
#include <optional>
#include <utility>

#include "storage/format/record.h"
#include "storage/rocks/files/blob_file.h"
#include "storage/rocks/files/names.h"

namespace embank {
namespace {

// Of RocksDB's ValueType, which its files hold and its headers don't show.
constexpr int kValueType = 0x1;
constexpr int kBlobIndexType = 0x11;

// Each key's versions, the newest first, with a blob's location in place of the blob. It leaves out
// what lies beyond a damaged block.
std::vector<rocksdb::KeyVersion> ListVersions(rocksdb::DB& rocks,
                                              rocksdb::ColumnFamilyHandle& family, const Key& first,
                                              const Key& last) {
  std::vector<rocksdb::KeyVersion> versions;
  rocksdb::GetAllKeyVersions(&rocks, &family, rocksdb::Slice(Bytes(first)),
                             rocksdb::Slice(Bytes(last)), SIZE_MAX, &versions)
      .PermitUncheckedError();
  return versions;
}

std::optional<RecordPosition> BlobPosition(const rocksdb::KeyVersion& version) {
  if (version.type != kBlobIndexType) return std::nullopt;
  const std::optional<BlobLocation> blob = ParseBlobLocation(version.value);
  if (!blob || blob->file == 0 || blob->bytes < kRecordHeaderBytes ||
      !std::in_range<uint32_t>(blob->file | blob->offset | blob->bytes))
    return std::nullopt;
  return RecordPosition{.file = static_cast<uint32_t>(blob->file),
                        .offset = static_cast<uint32_t>(blob->offset),
                        .bytes = static_cast<uint32_t>(blob->bytes)};
}

}  // namespace

// One call of Locate. It remembers what it has taken from the caches, which have locks.
class RecordIndex::Search {
 public:
  Search(RecordIndex& index, Holders& holders) : index_(index), holders_(holders) {}

  void Prefetch(const Key& input) {
    if (const Range* range = RangeFor(input)) range->positions.Prefetch(input);
  }

  std::string_view Find(const Key& input) {
    const Range* range = RangeFor(input);
    if (range == nullptr) return AskRocksDb(input);
    const RecordPosition* const position = range->positions.Find(input);
    if (position == nullptr) return AskRocksDb(input);
    if (position->file == 0)
      return std::string_view(range->small_records).substr(position->offset, position->bytes);
    const std::string_view record = InBlobFile(*position);
    return record.empty() ? AskRocksDb(input) : record;  // It may have been computed again.
  }

  bool has_doubts() const { return has_doubts_; }

 private:
  template <typename T>
  const T* Hold(std::shared_ptr<const T> object) {
    const T* const held = object.get();
    if (held != nullptr) holders_.push_back(std::move(object));
    return held;
  }

  const Range* RangeFor(const Key& input) {
    std::optional<const Range*>& range = ranges_[RangeOf(input)];
    if (!range) range = Hold(index_.ranges_.Find(RangeOf(input)));
    return *range;
  }

  std::string_view InBlobFile(const RecordPosition& position) {
    auto& [number, file] = recent_files_[position.file % recent_files_.size()];
    if (number != position.file) file = Map(number = position.file);
    if (uint64_t{position.offset} + position.bytes > file.size()) return {};
    return {&file[position.offset], position.bytes};
  }

  std::string_view Map(uint32_t number) {
    const MappedFile* const mapped = Hold(index_.Map(number));
    return mapped == nullptr ? std::string_view() : mapped->bytes();
  }

  std::string_view AskRocksDb(const Key& input) {
    const std::optional<std::string_view> record = AskOrMiss(input);
    has_doubts_ |= record && record->empty();
    return record.value_or(std::string_view());
  }

  // Nothing if it surely has no such record, and an empty one if it can't tell.
  std::optional<std::string_view> AskOrMiss(const Key& input) {
    // Without the disk, the filters still tell most misses, and the write buffers have their
    // values.
    rocksdb::ReadOptions in_memory;
    in_memory.read_tier = rocksdb::kBlockCacheTier;
    std::string value;
    const rocksdb::Status status =
        index_.rocks_.Get(in_memory, &index_.family_, Bytes(input), &value);
    if (status.IsNotFound()) return std::nullopt;
    if (!status.ok()) {
      std::vector versions = ListVersions(index_.rocks_, index_.family_, input, input);
      if (versions.empty()) {
        // This brings its filter into memory, for the next miss.
        if (index_.rocks_.Get({}, &index_.family_, Bytes(input), &value).IsNotFound())
          return std::nullopt;
        return "";
      }
      if (const std::optional<RecordPosition> position = BlobPosition(versions.front())) {
        const std::string_view record = InBlobFile(*position);
        if (!record.empty()) CountLookUp(input, 0);
        return record;
      }
      if (versions.front().type != kValueType) return "";
      value = std::move(versions.front().value);
    }
    if (value.size() < kRecordHeaderBytes) return "";
    if (value.size() <= kMostBytesInTable) {
      CountLookUp(input, value.size());
    } else {
      ++index_.buffer_reads_;
      // A request may name one large entry many times. A PageReader bounds that.
      constexpr size_t kMostCopiedBytes = 8 << 20;
      copied_bytes_ += value.size();
      if (copied_bytes_ > kMostCopiedBytes) return "";
    }
    return *Hold(std::make_shared<const std::string>(std::move(value)));
  }

  void CountLookUp(const Key& input, size_t small_record_bytes) {
    if (!std::exchange(has_sizes_, true)) index_.UpdateSizes();
    const size_t bytes_per_key = PositionTable::kBytesPerKey + small_record_bytes;
    if (const Range* listed = Hold(index_.ListIfWorthIt(RangeOf(input), bytes_per_key)))
      ranges_[RangeOf(input)] = listed;
  }

  RecordIndex& index_;
  Holders& holders_;
  std::array<std::optional<const Range*>, kRanges> ranges_;
  std::array<std::pair<uint32_t, std::string_view>, 1021> recent_files_{};
  size_t copied_bytes_ = 0;
  bool has_sizes_ = false;
  bool has_doubts_ = false;
};

RecordIndex::RecordIndex(rocksdb::DB& rocks, rocksdb::ColumnFamilyHandle& family, fs::path folder,
                         const RocksDbOptions& options)
    : rocks_(rocks),
      family_(family),
      folder_(std::move(folder)),
      ranges_(options.cache),
      files_(options.mapped_files) {}

bool RecordIndex::Locate(std::span<const Key> inputs, bool needs_all,
                         std::span<std::string_view> records, Holders& holders) {
  constexpr size_t kAhead = 16;
  Search search(*this, holders);
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (i + kAhead < inputs.size()) search.Prefetch(inputs[i + kAhead]);
    if (records[i].empty()) records[i] = search.Find(inputs[i]);
    if (records[i].empty() && needs_all) return false;
  }
  return !search.has_doubts();
}

std::shared_ptr<const RecordIndex::Range> RecordIndex::ListIfWorthIt(size_t range,
                                                                     size_t bytes_per_key) {
  // Of a view that is too large, the first ranges stay. If all took turns, none would be of use.
  const uint64_t keys = keys_per_range_;
  const uint64_t bytes = keys * bytes_per_key;
  if ((range + 1) * bytes > ranges_.capacity() / 8 * 5 || bytes > ranges_.capacity() / 16)
    return nullptr;
  constexpr uint64_t kListedPerLookUp = 64;
  if (++look_ups_[range] * kListedPerLookUp < keys) return nullptr;
  if (is_being_listed_[range].exchange(true)) return nullptr;

  const absl::ReaderMutexLock lock(clearing_);
  std::shared_ptr<const Range> listed = List(range);
  ranges_.Insert(range, listed,
                 sizeof(Range) + listed->small_records.size() + listed->positions.bytes());
  look_ups_[range] = 0;
  is_being_listed_[range] = false;
  return listed;
}

std::shared_ptr<const RecordIndex::Range> RecordIndex::List(size_t range) const {
  Key first{};
  Key last;
  last.fill('\xFF');
  first[0] = static_cast<char>(range * (256 / kRanges));
  last[0] = static_cast<char>(((range + 1) * (256 / kRanges)) - 1);
  const std::vector versions = ListVersions(rocks_, family_, first, last);

  auto listed = std::make_shared<Range>(PositionTable(versions.size()));
  std::string& small = listed->small_records;
  for (std::string_view previous; const rocksdb::KeyVersion& version : versions) {
    const std::string_view name = version.user_key;
    if (std::exchange(previous, name) == name || name.size() != sizeof(Key)) continue;
    Key input;
    name.copy(input.data(), input.size());
    if (const std::optional<RecordPosition> position = BlobPosition(version)) {
      listed->positions.Insert(input, *position);
    } else if (version.type == kValueType && version.value.size() >= kRecordHeaderBytes &&
               version.value.size() <= kMostBytesInTable && std::in_range<uint32_t>(small.size())) {
      listed->positions.Insert(input, {.offset = static_cast<uint32_t>(small.size()),
                                       .bytes = static_cast<uint32_t>(version.value.size())});
      small.append(version.value);
    }
  }
  small.shrink_to_fit();
  return listed;
}

void RecordIndex::UpdateSizes() {
  uint64_t count = 0;
  if (rocks_.GetIntProperty(&family_, rocksdb::DB::Properties::kEstimateNumKeys, &count))
    keys_per_range_ = count / kRanges;
  if (rocks_.GetIntProperty(&family_, rocksdb::DB::Properties::kLiveBlobFileSize, &count))
    blob_bytes_ = count;
}

fs::path RecordIndex::PathOf(uint32_t file) const {
  return folder_ / FileName(FileKind::kBlob, file);
}

std::shared_ptr<const MappedFile> RecordIndex::Map(uint32_t file) {
  if (std::shared_ptr mapped = files_.Find(file)) return mapped;
  const absl::MutexLock lock(mutex_);
  if (std::shared_ptr mapped = files_.Find(file)) return mapped;
  std::shared_ptr mapped = MappedFile::Open(PathOf(file));
  if (mapped == nullptr) return nullptr;
  // Its page tables. The least charge bounds the number of mappings.
  constexpr size_t kBytesPerTableByte = 512;
  constexpr size_t kMostFiles = 1 << 14;
  files_.Insert(
      file, mapped,
      std::max(mapped->bytes().size() / kBytesPerTableByte, files_.capacity() / kMostFiles));
  mapped_.insert(file);
  return mapped;
}

void RecordIndex::Recheck(const Key& input) {
  const std::vector versions = ListVersions(rocks_, family_, input, input);
  const std::optional now = versions.empty() ? std::nullopt : BlobPosition(versions.front());
  const std::shared_ptr range = ranges_.Find(RangeOf(input));
  const RecordPosition* const listed = range == nullptr ? nullptr : range->positions.Find(input);
  if (listed != nullptr && now != *listed) ranges_.Erase(RangeOf(input));

  const std::shared_ptr mapped = now ? files_.Find(now->file) : nullptr;
  std::error_code error;
  if (mapped != nullptr && fs::file_size(PathOf(now->file), error) != mapped->bytes().size())
    files_.Erase(now->file);
}

void RecordIndex::Clear() {
  const absl::MutexLock clearing(clearing_);
  for (size_t range = 0; range < kRanges; ++range) ranges_.Erase(range);
  // A file that has been deleted keeps its space for as long as it is mapped.
  const absl::MutexLock lock(mutex_);
  for (const uint32_t file : std::exchange(mapped_, {})) files_.Erase(file);
}

bool RecordIndex::TakeWishToFlush(bool have_writes_stopped) {
  // Each flush makes a file, so it must be worth more while there is going to be another.
  const uint64_t reads_per_flush = have_writes_stopped ? 1 << 10 : 1 << 18;
  return buffer_reads_ >= reads_per_flush && buffer_reads_.exchange(0) > 0;
}

}  // namespace embank
