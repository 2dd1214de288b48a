#include "storage/format/record.h"

#include <cstring>
#include <optional>
#include <span>
#include <utility>

#include "storage/format/checksum.h"

namespace embank {
namespace {

constexpr uint16_t kVersion = 1;
constexpr uint16_t kTruncatedFlag = 1;
constexpr size_t kAlignment = 16;

struct Header {
  uint64_t checksum;
  uint16_t version;
  uint16_t flags;
  uint8_t level;
  uint8_t dtype;
  uint8_t computed_in;
  uint8_t unused;
  uint32_t rows;
  uint32_t width;
  uint64_t reserved;
};

struct SectionHeader {
  uint64_t tag;
  uint64_t size;
};
static_assert(sizeof(Header) == kRecordHeaderBytes && sizeof(SectionHeader) == kAlignment);

size_t Aligned(size_t size) { return (size + kAlignment - 1) / kAlignment * kAlignment; }

uint64_t Checksum(const EntryKey& key, std::string_view record) {
  const auto hash = [](std::span<const char> bytes, uint64_t seed) {
    return Xxh3(bytes.data(), bytes.size(), seed);
  };
  return hash(record.substr(sizeof(Header::checksum)), hash(key.Bytes(), 0));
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

// Without its columns. Nothing if this version writes no such header.
std::optional<Entry> Describe(const Header& header) {
  const std::optional level = FromNumber<Level>(header.level);
  const std::optional dtype = FromNumber<DType>(header.dtype);
  const std::optional computed_in = FromNumber<DType>(header.computed_in);
  if (header.version != kVersion || (header.flags & ~kTruncatedFlag) != 0 || !level || !dtype ||
      !computed_in)
    return std::nullopt;
  return Entry{.format = {.level = *level, .dtype = *dtype, .width = header.width},
               .rows = header.rows,
               .truncated = header.flags == kTruncatedFlag,
               .computed_in = *computed_in};
}

size_t RecordBytes(const RowFormat& format, size_t rows) {
  size_t bytes = sizeof(Header);
  for (const Column column : kColumns) {
    const size_t size = rows * format.BytesPerRow(column);
    if (size > 0) bytes += sizeof(SectionHeader) + Aligned(size);
  }
  return bytes;
}

}  // namespace

std::string EncodeRecord(const EntryKey& key, const Entry& entry) {
  std::string record;
  record.reserve(sizeof(Header) + (kColumns.size() * 2 * kAlignment) +
                 (entry.rows * entry.format.BytesPerRow()));
  Append(record, Header{.version = kVersion,
                        .flags = entry.truncated ? kTruncatedFlag : uint16_t{0},
                        .level = static_cast<uint8_t>(entry.format.level),
                        .dtype = static_cast<uint8_t>(entry.format.dtype),
                        .computed_in = static_cast<uint8_t>(entry.computed_in),
                        .rows = entry.rows,
                        .width = entry.format.width});
  for (const Column column : kColumns) {
    const std::string_view bytes = entry.columns[column];
    if (bytes.empty()) continue;
    Append(record, SectionHeader{.tag = column, .size = bytes.size()});
    record.append(bytes);
    record.resize(Aligned(record.size()));
  }
  const uint64_t checksum = Checksum(key, record);
  std::memcpy(record.data(), &checksum, sizeof(checksum));
  return record;
}

absl::StatusOr<Entry> DecodeRecord(const EntryKey& key, std::string_view record,
                                   std::shared_ptr<const void> storage) {
  if (!IsWholeRecord(key, record)) return absl::DataLossError("the record fails its checksum");
  std::string_view rest = record;
  std::optional entry = Describe(*Take<Header>(rest));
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
  return bytes >= sizeof(Header) && bytes % kAlignment == 0 && bytes <= 2 * kMaxEntryBytes;
}

std::optional<uint64_t> RecordLength(std::string_view header) {
  const std::optional entry = Describe(*Take<Header>(header));
  if (!entry) return std::nullopt;
  return RecordBytes(entry->format, entry->rows);
}

}  // namespace embank
