#include "storage/format/record.h"

#include <cstring>
#include <optional>
#include <utility>

#include "storage/format/checksum.h"
#include "storage/format/record_layout.h"

namespace embank {
namespace {

using record_layout::Aligned, record_layout::Header, record_layout::SectionHeader;
static_assert(sizeof(Header) == kRecordHeaderBytes);

uint64_t Checksum(const EntryKey& key, std::string_view record) {
  record.remove_prefix(sizeof(Header::checksum));
  return Xxh3(record.data(), record.size(), record_layout::ChecksumSeed(key));
}

template <typename T>
void Append(std::string& record, const T& value) {
  record.append(reinterpret_cast<const char*>(&value), sizeof(value));
}

template <typename T>
std::optional<T> Take(std::string_view& bytes) {
  if (bytes.size() < sizeof(T)) return std::nullopt;
  T value;
  bytes.copy(reinterpret_cast<char*>(&value), sizeof(T));
  bytes.remove_prefix(sizeof(T));
  return value;
}

absl::Status OfNewerKind() {
  return absl::UnimplementedError(
      "a newer version of embank has stored it in a form that this one can't read. Upgrade "
      "embank.");
}

}  // namespace

size_t RecordBytes(const RowFormat& format, size_t rows) {
  size_t bytes = sizeof(Header);
  for (const Column column : kColumns)
    bytes += record_layout::SectionBytes(rows * format.BytesPerRow(column));
  return bytes;
}

std::string_view AppendRecord(const EntryKey& key, const Entry& entry, std::string& records) {
  const size_t start = records.size();
  Append(records, Header{.version = record_layout::kVersion,
                         .flags = entry.truncated ? record_layout::kTruncatedFlag : uint16_t{0},
                         .level = static_cast<uint8_t>(entry.format.level),
                         .dtype = static_cast<uint8_t>(entry.format.dtype),
                         .computed_in = static_cast<uint8_t>(entry.computed_in),
                         .rows = entry.rows,
                         .width = entry.format.width});
  for (const Column column : kColumns) {
    const std::string_view bytes = entry.columns[column];
    if (bytes.empty()) continue;
    Append(records, SectionHeader{.tag = column, .size = bytes.size()});
    records.append(bytes).append(Aligned(bytes.size()) - bytes.size(), '\0');
  }
  const std::string_view record = std::string_view(records).substr(start);
  const uint64_t checksum = Checksum(key, record);
  std::memcpy(&records[start], &checksum, sizeof(checksum));
  return record;
}

std::string EncodeRecord(const EntryKey& key, const Entry& entry) {
  std::string record;
  record.reserve(RecordBytes(entry.format, entry.rows));
  AppendRecord(key, entry, record);
  return record;
}

absl::StatusOr<Entry> DecodeRecord(const EntryKey& key, std::string_view record,
                                   std::shared_ptr<const void> storage) {
  if (!IsWholeRecord(key, record)) return absl::DataLossError("the record fails its checksum");
  std::string_view rest = record;
  std::optional entry = Take<Header>(rest)->Describe();
  if (!entry) return OfNewerKind();
  entry->storage = std::move(storage);
  while (!rest.empty()) {
    const std::optional section = Take<SectionHeader>(rest);
    if (!section || section->size > rest.size() || Aligned(section->size) > rest.size())
      return OfNewerKind();
    if (section->tag < kColumns.size())
      entry->columns[section->tag] = rest.substr(0, section->size);
    rest.remove_prefix(Aligned(section->size));
  }
  if (!entry->IsWellFormed()) return OfNewerKind();
  return *std::move(entry);
}

bool IsWholeRecord(const EntryKey& key, std::string_view record) {
  std::string_view rest = record;
  const std::optional header = Take<Header>(rest);
  return header && header->checksum == Checksum(key, record);
}

bool IsRecordLength(uint64_t bytes) {
  return bytes >= sizeof(Header) && bytes % record_layout::kAlignment == 0 &&
         bytes <= 2 * kMaxEntryBytes;
}

std::optional<uint64_t> RecordLength(std::string_view header) {
  const std::optional entry = Take<Header>(header)->Describe();
  if (!entry) return std::nullopt;
  return RecordBytes(entry->format, entry->rows);
}

}  // namespace embank
