#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "base/entry.h"
#include "base/hash.h"
#include "storage/format/record_copier.h"

namespace embank {

struct Family;
class ReadAhead;

// Some entries of one view, which have been found but not read. Store::Locate makes it.
//
// It reads them straight from the page cache, and passes over whatever is not a plain hit. For
// those, Store::Find tells the cause. Several threads may read from it at once.
class LocatedEntries {
 public:
  // Of each entry. Nothing unless all were found.
  std::optional<std::vector<uint32_t>> Rows() const;

  // If so, Store::Find would have said NOT_FOUND.
  bool IsSurelyMissing(size_t entry) const { return is_conclusive_ && records_[entry].empty(); }

  // Of the records that were found.
  uint64_t Bytes() const;

  // Has the disk start on them all, for Copy.
  void StartReading() const;

  // Checks and copies the entries from `first` on. False if any is damaged or unreadable.
  bool Copy(size_t first, std::span<RecordTarget> targets) const;

  // A checked copy of each.
  std::vector<std::optional<Entry>> ReadEach() const;
  // Without their columns, and unchecked. Only for those that `may_be_truncated` does it touch the
  // record, and then only its header.
  std::vector<std::optional<Entry>> DescribeEach(
      absl::FunctionRef<bool(size_t entry)> may_be_truncated) const;

 private:
  friend class Store;

  LocatedEntries(const Key& view, const RowFormat& format, std::span<const Key> inputs,
                 ReadAhead& read_ahead)
      : view_(view),
        copier_(format),
        inputs_(inputs),
        records_(inputs.size()),
        read_ahead_(&read_ahead) {}

  void Search(std::shared_ptr<Family> family, bool needs_all);
  void Recheck(size_t entry) const;
  std::optional<Entry> Read(size_t entry) const;
  std::optional<Entry> ReadHeader(std::string_view record) const;

  Key view_;
  RecordCopier copier_;
  std::span<const Key> inputs_;
  std::vector<std::string_view> records_;  // Empty where none was found.
  std::vector<std::shared_ptr<Family>> families_;
  std::vector<std::shared_ptr<const void>> holders_;
  ReadAhead* read_ahead_;
  uint64_t view_bytes_ = 0;
  bool is_conclusive_ = true;
};

}  // namespace embank
