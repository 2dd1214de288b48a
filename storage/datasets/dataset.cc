#include "storage/datasets/dataset.h"

#include <fcntl.h>
#include <algorithm>
#include <array>

#include <algorithm>
#include <system_error>

#include "base/bytes.h"
#include "base/status.h"
#include "base/text.h"

namespace embank {
namespace {

constexpr size_t kOffsetBytes = sizeof(uint64_t);
// No piece is larger, so a damaged size can't make a reader copy the whole file.
constexpr uint64_t kMostPieceBytes = 32 << 20;

std::string_view Slice(std::string_view file, uint64_t offset, uint64_t bytes) {
  const bool fits = offset <= file.size() && bytes <= file.size() - offset;
  return fits && bytes <= kMostPieceBytes ? file.substr(offset, bytes) : std::string_view();
}

absl::StatusOr<DatasetFooter> ReadFooter(std::string_view file) {
  std::string piece;
  uint64_t start = 0;
  const bool is_read = SurviveBusError([&] {
    const uint64_t end = file.size() - kOffsetBytes;
    start = ByteReader(Slice(file, end, kOffsetBytes)).TakeNumber<uint64_t>();
    piece = Slice(file, start, end - start);
  });
  const std::optional<std::string_view> json = is_read ? Unseal(piece, start) : std::nullopt;
  if (!json) return absl::DataLossError("");
  EMBANK_ASSIGN_OR_RETURN(DatasetFooter footer, DecodeFooter(*json));
  if (footer.rows < 0 || footer.index_offset > start ||
      (start - footer.index_offset) / kOffsetBytes != static_cast<uint64_t>(footer.rows) + 1)
    return absl::DataLossError("");
  return footer;
}

}  // namespace

absl::Status DamagedDataset(std::string_view name) {
  return absl::DataLossError(absl::StrCat(
      "the data set ", Quote(name),
      " is damaged. Define it again, or export it from a backup. Its vectors are not affected."));
}

absl::StatusOr<DatasetPtr> Dataset::Open(const fs::path& path, std::string name) {
  const std::string context = absl::StrCat("the data set ", Quote(name));
  std::shared_ptr file = MappedFile::Open(path);
  if (file == nullptr) {
    EMBANK_RETURN_IF_ERROR(Within(context, OpenFile(path, O_RDONLY).status()));
    if (std::error_code error; fs::is_empty(path, error)) return DamagedDataset(name);
    return absl::ResourceExhaustedError(context + " can't be mapped into memory.");
  }
  absl::StatusOr<DatasetFooter> footer = ReadFooter(file->bytes());
  if (absl::IsDataLoss(footer.status())) return DamagedDataset(name);
  EMBANK_RETURN_IF_ERROR(Within(context, footer.status()));
  return DatasetPtr(new Dataset(std::move(name), std::move(file), *std::move(footer)));
}

std::string_view Dataset::HeadAt(int64_t position) const {
  const std::string_view file = file_->bytes();
  ByteReader index(file.substr(footer_.index_offset + (position * kOffsetBytes)));
  const auto start = index.TakeNumber<uint64_t>();
  return Slice(file, footer_.heads_offset + start, index.TakeNumber<uint64_t>() - start);
}

absl::Status Dataset::ForEachHead(std::span<const int64_t> positions, VisitHead visit) const {
  // Shuffled rows wait for memory twice, for the index and for the head. A prefetch itself waits
  // for the page tables, so only those that follow each other closely overlap.
  constexpr size_t kBurst = 64;
  const char* const index = file_->bytes().data() + footer_.index_offset;
  std::string piece;
  for (size_t at = 0; at < positions.size(); ++at) {
    const bool is_read = SurviveBusError([&] {
      if (at % kBurst == 0) {
        const std::span next = positions.subspan(at, std::min(kBurst, positions.size() - at));
        for (const int64_t position : next) __builtin_prefetch(index + (position * kOffsetBytes));
        std::array<std::string_view, kBurst> heads;
        std::ranges::transform(next, heads.begin(), [this](int64_t each) { return HeadAt(each); });
        for (const std::string_view head : std::span(heads).first(next.size())) {
          __builtin_prefetch(head.data());
          __builtin_prefetch(head.data() + head.size());
        }
      }
      piece = HeadAt(positions[at]);
    });
    const std::optional contents = is_read ? Unseal(piece, positions[at]) : std::nullopt;
    if (!contents) return DamagedDataset(name_);
    ByteReader bytes(*contents);
    const auto head = bytes.TakeNumber<RowHead>();
    EMBANK_RETURN_IF_ERROR(visit(positions[at], head, bytes.rest()));
  }
  return absl::OkStatus();
}

absl::StatusOr<DatasetRow> Dataset::ReadRow(int64_t position) const {
  DatasetRow row;
  const auto read = [&](int64_t /*position*/, const RowHead& head, std::string_view cells) {
    std::string piece;
    const bool is_read = SurviveBusError(
        [&] { piece = Slice(file_->bytes(), head.input_offset, head.input_bytes); });
    const std::optional contents = is_read ? Unseal(piece, head.input_offset) : std::nullopt;
    if (!contents) return DamagedDataset(name_);
    row = DecodeInput(*contents);
    row.cells = cells;
    return absl::OkStatus();
  };
  EMBANK_RETURN_IF_ERROR(ForEachHead({&position, 1}, read));
  return row;
}

absl::Status Dataset::ForEachRow(const std::function<bool()>& stop,
                                 absl::FunctionRef<absl::Status(const DatasetRow&)> visit) const {
  constexpr int64_t kRowsPerCheck = 4096;
  for (int64_t position = 0; position < rows(); ++position) {
    if (position % kRowsPerCheck == 0 && stop && stop())
      return absl::CancelledError("it was stopped midway");
    EMBANK_ASSIGN_OR_RETURN(const DatasetRow row, ReadRow(position));
    EMBANK_RETURN_IF_ERROR(visit(row));
  }
  return absl::OkStatus();
}

absl::Status Dataset::Verify(const std::function<bool()>& stop) const {
  return ForEachRow(stop, [](const DatasetRow&) { return absl::OkStatus(); });
}

}  // namespace embank
