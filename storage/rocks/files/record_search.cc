#include "storage/rocks/files/record_search.h"

#include <algorithm>
#include <array>
#include <optional>
#include <utility>

#include "base/status.h"
#include "storage/format/record.h"
#include "storage/rocks/files/blob_file.h"
#include "storage/rocks/files/coding.h"
#include "storage/rocks/files/file_window.h"
#include "storage/rocks/files/log_file.h"

namespace embank {
namespace {

// What comes before a record in each kind of file:
//
//   blob    uint64 16, uint64 length, 16 bytes, key
//   table   0, 24, varint length, key, 8 bytes of sequence
//   log     5, varint family, 16, key, varint length
constexpr size_t kLookBehind = kBytesBeforeBlob;
constexpr size_t kSequenceBytes = 8;
constexpr size_t kMostLengthBytes = 5;

// A file of one family whose first records all fail is of a view that was removed.
constexpr int kMostFailuresAtStart = 64;

std::optional<uint64_t> VarintFilling(std::string_view bytes) {
  const size_t width = bytes.size();
  const std::optional number = TakeVarint(bytes);
  return number && VarintBytes(*number) == width ? number : std::nullopt;
}

// The record's length according to the file. `before` is the kLookBehind bytes before the record.
std::optional<uint64_t> FramedLength(FileKind kind, std::string_view before) {
  if (kind == FileKind::kBlob) {
    if (FixedAt<uint64_t>(before, 0) != sizeof(Key)) return std::nullopt;
    return FixedAt<uint64_t>(before, 8);
  }
  const bool is_table = kind == FileKind::kTable;
  const size_t end = kLookBehind - (is_table ? sizeof(Key) + kSequenceBytes : 0);
  for (size_t start = end - 1; start >= end - kMostLengthBytes; --start) {
    const bool follows_key_length =
        is_table ? before[start - 2] == 0 && before[start - 1] == sizeof(Key) + kSequenceBytes
                 : before[start - sizeof(Key) - 1] == sizeof(Key);
    const std::optional length = VarintFilling(before.substr(start, end - start));
    if (follows_key_length && length && IsRecordLength(*length)) return length;
  }
  return std::nullopt;
}

// Where the key starts in those bytes.
size_t KeyOffset(FileKind kind, uint64_t length) {
  const size_t between = kind == FileKind::kBlob    ? 0
                         : kind == FileKind::kTable ? kSequenceBytes
                                                    : VarintBytes(length);
  return kLookBehind - between - sizeof(Key);
}

class Search {
 public:
  Search(FileWindow file, FileKind kind, std::span<const Key> views)
      : file_(std::move(file)), kind_(kind), views_(views) {}

  absl::Status Run(VisitRecord on_whole, const VisitDamaged& on_damaged) {
    const size_t least_gap = kind_ == FileKind::kBlob ? kBytesBeforeBlob : sizeof(Key);
    int failures_at_start = 0;
    for (uint64_t at = least_gap; at + kRecordHeaderBytes <= file_.size();) {
      const std::string_view header = ReadAround(at);
      if (!MayStartRecord(header)) {
        ++at;
        continue;
      }
      // Either may be damaged, and only the file knows the length of a newer kind of record.
      const std::optional framed = FramedLength(kind_, before());
      const std::optional own = RecordLength(header);
      std::optional<FoundRecord> found = Try(at, framed);
      if (!found && own != framed) found = Try(at, own);
      if (found) {
        EMBANK_RETURN_IF_ERROR(on_whole(*found));
        at += found->bytes.size() + least_gap;
        continue;
      }
      if (own && own == framed) {
        const std::optional<Key>& view = ViewOfLastLike(*own);
        if (view && on_damaged) EMBANK_RETURN_IF_ERROR(on_damaged({*view, InputBefore(*own)}));
        if (!view && kind_ != FileKind::kLog && ++failures_at_start > kMostFailuresAtStart) break;
      }
      ++at;
    }
    return file_.status();
  }

 private:
  std::string_view before() const { return {before_.data(), before_.size()}; }

  // Fills `before_`, and returns what would be the header of a record at `at`.
  std::string_view ReadAround(uint64_t at) {
    const size_t count = std::min(at, kLookBehind);
    const std::string_view bytes = file_.Read(at - count, count + kRecordHeaderBytes);
    bytes.copy(before_.data() + kLookBehind - count, count);
    return bytes.substr(count);
  }

  Key InputBefore(uint64_t length) const {
    return FixedAt<Key>(before(), KeyOffset(kind_, length));
  }

  // A log mixes families, and has a byte of each record's family before its key.
  std::optional<Key>& ViewOfLastLike(uint64_t length) {
    const char family = kind_ == FileKind::kLog ? before_[KeyOffset(kind_, length) - 2] : '\0';
    return last_views_[static_cast<uint8_t>(family)];
  }

  std::optional<FoundRecord> Try(uint64_t at, std::optional<uint64_t> length) {
    if (!length || !IsRecordLength(*length) || *length > file_.size() - at) return std::nullopt;
    const Key input = InputBefore(*length);
    const std::string_view bytes = file_.Read(at, *length);
    const auto passes = [&](const Key& view) { return IsWholeRecord({view, input}, bytes); };
    std::optional<Key>& view = ViewOfLastLike(*length);
    if (!view || !passes(*view)) {
      if (view && kind_ != FileKind::kLog) return std::nullopt;
      const auto other = std::ranges::find_if(views_, passes);
      if (other == views_.end()) return std::nullopt;
      view = *other;
    }
    return FoundRecord{.key = {*view, input}, .bytes = bytes, .offset = at};
  }

  FileWindow file_;
  const FileKind kind_;
  const std::span<const Key> views_;
  std::array<char, kLookBehind> before_{};
  std::array<std::optional<Key>, 256> last_views_;
};

}  // namespace

absl::Status SearchRecords(const fs::path& path, FileKind kind, std::span<const Key> views,
                           VisitRecord on_whole, const VisitDamaged& on_damaged) {
  EMBANK_ASSIGN_OR_RETURN(
      FileWindow file,
      FileWindow::Open(path, kind == FileKind::kLog ? kLogBlocks : FileWindow::Blocks()));
  return Search(std::move(file), kind, views).Run(on_whole, on_damaged);
}

}  // namespace embank
