#include "storage/format/record_copier.h"

#include <cstring>

#include "storage/format/checksum.h"
#include "storage/format/record_layout.h"

namespace embank {
namespace {

using record_layout::Header, record_layout::SectionBytes, record_layout::SectionHeader;

template <typename T>
T CopyOf(std::string_view bytes) {
  T value;
  std::memcpy(&value, &bytes.front(), sizeof(value));
  return value;
}

}  // namespace

RecordCopier::RecordCopier(const RowFormat& format) : format_(format) {
  for (const Column column : kColumns) {
    const size_t bytes = format.BytesPerRow(column);
    if (bytes > 0) sections_.push_back({column, bytes});
    bytes_per_row_ += bytes;
    size_tells_rows_ |= bytes >= record_layout::kAlignment;
  }
  bytes_of_one_row_ = RecordBytes(1);
}

size_t RecordCopier::RecordBytes(size_t rows) const {
  size_t bytes = sizeof(Header);
  for (const Section& section : sections_) bytes += SectionBytes(rows * section.bytes_per_row);
  return bytes;
}

uint32_t RecordCopier::SearchRows(size_t record_bytes) const {
  // Headers and padding make this a few too many at most.
  size_t rows = record_bytes / bytes_per_row_;
  while (rows > 0 && RecordBytes(rows) > record_bytes) --rows;
  return RecordBytes(rows) == record_bytes ? rows : kNoRows;
}

std::optional<Entry> RecordCopier::Describe(std::string_view header, size_t record_bytes) const {
  std::optional<Entry> entry = CopyOf<Header>(header).Describe();
  if (!entry || entry->format != format_ || RecordBytes(entry->rows) != record_bytes)
    return std::nullopt;
  return entry;
}

bool RecordCopier::Copy(const EntryKey& key, std::string_view record, RecordTarget& target) const {
  const uint32_t rows = target.rows;
  if (record.size() != RecordBytes(rows)) return false;
  const auto header = CopyOf<Header>(record);
  if (header.rows != rows || !header.IsKnown() || header.format() != format_) return false;
  target.truncated = header.flags == record_layout::kTruncatedFlag;

  const std::string_view checked = record.substr(sizeof(header.checksum));
  CopyWithin uncached{};
  for (size_t at = sizeof(Header); const auto& [column, bytes_per_row] : sections_) {
    const size_t size = rows * bytes_per_row;
    if (size == 0) break;
    const auto section = CopyOf<SectionHeader>(record.substr(at));
    if (section.tag != column || section.size != size) return false;
    const char* const bytes = &record[at + sizeof(section)];
    if (column == kValues && target.is_uncached) {
      uncached = {static_cast<size_t>(bytes - checked.data()), size, target.columns[column]};
    } else {
      std::memcpy(target.columns[column], bytes, size);
    }
    at += SectionBytes(size);
  }
  const uint64_t seed = record_layout::ChecksumSeed(key);
  return header.checksum == Xxh3WhileCopying(checked.data(), checked.size(), seed, uncached);
}

}  // namespace embank
