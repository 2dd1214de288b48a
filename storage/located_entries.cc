#include "storage/located_entries.h"

#include <algorithm>
#include <array>
#include <utility>

#include "base/system/cpu_cache.h"
#include "storage/direct/mapped_file.h"
#include "storage/direct/read_ahead.h"
#include "storage/format/record.h"
#include "storage/rocks/database.h"

namespace embank {
namespace {

// Small records lie all over memory, so waiting for each would take longer than copying it.
void PrefetchAfter(std::span<const std::string_view> records, size_t current) {
  // Pages are looked up side by side only if their first uses are close together.
  constexpr size_t kBurst = 32;
  constexpr size_t kParts = 6;
  constexpr size_t kMostBytes = 3 << 10;
  if (current % kBurst == 0) {
    const size_t end = std::min(current + kParts + kBurst, records.size());
    for (size_t i = current == 0 ? 0 : current + kParts; i < end; ++i) {
      __builtin_prefetch(records[i].data());
      __builtin_prefetch(records[i].data() + std::min(records[i].size(), kMostBytes));
    }
  }
  // A part of each of the next few, so that several banks of memory are at work.
  for (size_t ahead = 1; ahead <= kParts && current + ahead < records.size(); ++ahead) {
    const std::string_view record = records[current + ahead].substr(0, kMostBytes);
    const size_t lines = (record.size() / kCacheLineBytes) + 1;
    for (size_t line = lines * (kParts - ahead) / kParts;
         line < lines * (kParts - ahead + 1) / kParts; ++line)
      __builtin_prefetch(record.data() + (line * kCacheLineBytes));
  }
}

}  // namespace

void LocatedEntries::Search(FamilyPtr family, bool needs_all) {
  if (family == nullptr) return;
  is_conclusive_ &= family->index->Locate(inputs_, needs_all, records_, holders_);
  view_bytes_ += family->index->blob_bytes();
  families_.push_back(std::move(family));
}

void LocatedEntries::Recheck(size_t entry) const {
  for (const FamilyPtr& family : families_) family->index->Recheck(inputs_[entry]);
}

std::optional<std::vector<uint32_t>> LocatedEntries::Rows() const {
  std::vector<uint32_t> rows(records_.size(), RecordCopier::kNoRows);
  for (size_t entry = 0; entry < rows.size(); ++entry) {
    if (copier_.size_tells_rows()) {
      rows[entry] = copier_.RowsOfSize(records_[entry].size());
    } else if (const std::optional<Entry> described = ReadHeader(records_[entry])) {
      rows[entry] = described->rows;
    }
    if (rows[entry] == RecordCopier::kNoRows) return std::nullopt;
  }
  return rows;
}

uint64_t LocatedEntries::Bytes() const {
  uint64_t bytes = 0;
  for (const std::string_view record : records_) bytes += record.size();
  return bytes;
}

void LocatedEntries::StartReading() const { read_ahead_->Start(records_, SIZE_MAX, view_bytes_); }

bool LocatedEntries::Copy(size_t first, std::span<RecordTarget> targets) const {
  volatile size_t done = 0;  // It is read after a bus error.
  read_ahead_->Watch([&] {
    SurviveBusError([&] {
      for (size_t i = 0; i < targets.size(); ++i) {
        PrefetchAfter(std::span(records_).subspan(first, targets.size()), i);
        if (!copier_.Copy({view_, inputs_[first + i]}, records_[first + i], targets[i])) return;
        done = i + 1;
      }
    });
  });
  if (done == targets.size()) return true;
  Recheck(first + done);
  return false;
}

std::vector<std::optional<Entry>> LocatedEntries::ReadEach() const {
  StartReading();
  std::vector<std::optional<Entry>> entries(records_.size());
  read_ahead_->Watch([&] {
    for (size_t entry = 0; entry < entries.size(); ++entry) {
      PrefetchAfter(records_, entry);
      entries[entry] = Read(entry);
    }
  });
  return entries;
}

std::optional<Entry> LocatedEntries::Read(size_t entry) const {
  const std::string_view record = records_[entry];
  if (record.empty()) return std::nullopt;
  const std::shared_ptr copy = std::make_shared_for_overwrite<char[]>(record.size());
  if (SurviveBusError([&] { record.copy(copy.get(), record.size()); })) {
    absl::StatusOr<Entry> decoded =
        DecodeRecord({view_, inputs_[entry]}, {copy.get(), record.size()}, copy);
    if (decoded.ok()) return *std::move(decoded);
    if (!absl::IsDataLoss(decoded.status())) return std::nullopt;
  }
  Recheck(entry);
  return std::nullopt;
}

std::vector<std::optional<Entry>> LocatedEntries::DescribeEach(
    absl::FunctionRef<bool(size_t entry)> may_be_truncated) const {
  std::vector<std::optional<Entry>> entries(records_.size());
  std::vector<std::string_view> to_read(records_.size());
  for (size_t entry = 0; entry < entries.size(); ++entry) {
    if (!copier_.size_tells_rows() || may_be_truncated(entry)) {
      to_read[entry] = records_[entry];
    } else if (const uint32_t rows = copier_.RowsOfSize(records_[entry].size());
               rows != RecordCopier::kNoRows) {
      entries[entry] = {.format = copier_.format(), .rows = rows};
    }
  }
  read_ahead_->Start(to_read, kRecordHeaderBytes, /*view_bytes=*/UINT64_MAX);
  read_ahead_->Watch([&] {
    for (size_t entry = 0; entry < entries.size(); ++entry) {
      if (!entries[entry]) entries[entry] = ReadHeader(to_read[entry]);
    }
  });
  return entries;
}

std::optional<Entry> LocatedEntries::ReadHeader(std::string_view record) const {
  std::array<char, kRecordHeaderBytes> header{};
  if (record.empty() || !SurviveBusError([&] { record.copy(header.data(), header.size()); }))
    return std::nullopt;
  return copier_.Describe({header.data(), header.size()}, record.size());
}

}  // namespace embank
