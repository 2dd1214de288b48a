#include "storage/repair/salvage.h"

#include <fcntl.h>

#include <optional>
#include <utility>
#include <vector>

#include "absl/hash/hash.h"
#include "base/status.h"
#include "storage/format/record.h"
#include "storage/rocks/files/coding.h"
#include "storage/rocks/files/file_window.h"
#include "storage/rocks/files/record_search.h"
#include "storage/rocks/files/table_file.h"

namespace embank {
namespace {

uint64_t HashOf(const EntryKey& key, const BlobLocation& location) {
  return absl::HashOf(key, location.file, location.offset, location.bytes);
}

class Salvager {
 public:
  Salvager(const Survey& survey, NewIndex& index, const RepairOptions& options)
      : survey_(survey), index_(index), options_(options) {
    found_.damaged_files = survey.damaged_files;
    for (const DatabaseFile& file : survey.files) total_bytes_ += file.bytes;
  }

  absl::StatusOr<Salvaged> Run() {
    // Whole blob files come first, since a record that is in one need not be copied.
    EMBANK_RETURN_IF_ERROR(ForEachFile(FileKind::kBlob, &Salvager::UseBlobFile));
    EMBANK_RETURN_IF_ERROR(index_.EndBlobFiles());
    for (const DatabaseFile& file : survey_.files) {
      if (file.kind == FileKind::kBlob && !found_.blob_files_in_use.contains(file.number))
        EMBANK_RETURN_IF_ERROR(CopyWholeRecords(file));
    }
    EMBANK_RETURN_IF_ERROR(ForEachFile(FileKind::kTable, &Salvager::ReadTable));
    EMBANK_RETURN_IF_ERROR(ForEachFile(FileKind::kLog, &Salvager::CopyWholeRecords));
    found_.do_tables_match_blobs = unmatched_places_ == 0;
    return std::move(found_);
  }

 private:
  absl::Status ForEachFile(FileKind kind, absl::Status (Salvager::*read)(const DatabaseFile&)) {
    for (const DatabaseFile& file : survey_.files) {
      if (file.kind != kind) continue;
      EMBANK_RETURN_IF_ERROR((this->*read)(file));
      done_bytes_ += file.bytes;
      if (options_.on_progress) options_.on_progress(done_bytes_, total_bytes_);
    }
    return absl::OkStatus();
  }

  // Indexes a blob file where it lies, if every byte of it is as RocksDB wrote it.
  absl::Status UseBlobFile(const DatabaseFile& file) {
    const fs::path path = survey_.folder / file.name;
    std::vector<NewIndex::PlacedKey> records;
    Key view{};
    uint64_t end = kBlobHeaderBytes;
    uint64_t hashes = 0;
    const absl::Status status =
        SearchRecords(path, FileKind::kBlob, survey_.views, [&](const FoundRecord& record) {
          if (record.offset != end + kBytesBeforeBlob) return absl::DataLossError("it has a gap");
          const BlobLocation location{file.number, record.offset, record.bytes.size()};
          records.emplace_back(record.key.input, location);
          hashes += HashOf(record.key, location);
          view = record.key.view;
          end = location.offset + location.bytes;
          return absl::OkStatus();
        });
    if (!absl::IsDataLoss(status)) EMBANK_RETURN_IF_ERROR(status);
    EMBANK_ASSIGN_OR_RETURN(FileWindow window, FileWindow::Open(path));
    if (records.empty() || end + kBlobFooterBytes != file.bytes || !HasBlobFooter(path) ||
        ParseBlobHeader(window.Read(0, kBlobHeaderBytes)) != survey_.family_ids.at(view)) {
      found_.damaged_files.insert(file.name);
      return window.status();
    }
    found_.blob_files_in_use.insert(file.number);
    unmatched_places_ += hashes;
    return index_.AddBlobFile(view, file, records);
  }

  absl::Status CopyWholeRecords(const DatabaseFile& file) {
    const auto copy = [this](const FoundRecord& record) {
      return index_.Has(record.key) ? absl::OkStatus() : index_.Add(record.key, record.bytes);
    };
    // The tables list what a blob file had, and unlike it they would show a damaged key as such.
    const auto note = [this, &file](const EntryKey& key) {
      return file.kind == FileKind::kBlob ? absl::OkStatus() : index_.NoteUnreadable(key);
    };
    return SearchRecords(survey_.folder / file.name, file.kind, survey_.views, copy, note);
  }

  absl::Status ReadTable(const DatabaseFile& file) {
    const absl::StatusOr<TableFile> table = TableFile::Open(survey_.folder / file.name);
    if (absl::IsDataLoss(table.status())) return CopyWholeRecords(file);
    EMBANK_RETURN_IF_ERROR(table.status());
    const std::optional<Key> view = ViewOfFamily(table->family_name());
    if (!view) return absl::OkStatus();
    bool are_records_whole = true;
    const auto visit = [&](const rocksdb::ParsedEntryInfo& entry, std::string_view value) {
      // Bringing back a removed entry does no harm, as long as its record is whole.
      if (entry.type == rocksdb::kEntryDelete) return absl::OkStatus();
      if (entry.user_key.size() != sizeof(Key)) return NeedsNewerVersion();
      const EntryKey key{*view, FixedAt<Key>(entry.user_key.ToStringView(), 0)};
      if (entry.type == rocksdb::kEntryBlobIndex) return Follow(key, value);
      if (IsWholeRecord(key, value)) return index_.Add(key, value);
      are_records_whole = false;
      return index_.NoteUnreadable(key);
    };
    EMBANK_ASSIGN_OR_RETURN(const bool is_whole, table->ForEachEntry(visit));
    if (is_whole && are_records_whole) return absl::OkStatus();
    found_.damaged_files.insert(file.name);
    return CopyWholeRecords(file);
  }

  // A record may be whole even though the key before it in its blob file is not.
  absl::Status Follow(const EntryKey& key, std::string_view serialized_place) {
    const std::optional<BlobLocation> location = ParseBlobLocation(serialized_place);
    if (!location) return NeedsNewerVersion();
    unmatched_places_ -= HashOf(key, *location);
    if (found_.blob_files_in_use.contains(location->file) || index_.Has(key))
      return absl::OkStatus();
    const std::string name = FileName(FileKind::kBlob, location->file);
    if (!found_.damaged_files.contains(name)) {
      found_.missing_files.insert(name);
      return index_.NoteUnreadable(key);
    }
    EMBANK_ASSIGN_OR_RETURN(const Fd file, OpenFile(survey_.folder / name, O_RDONLY));
    std::string record(IsRecordLength(location->bytes) ? location->bytes : 0, '\0');
    const bool is_whole =
        ReadAt(file.get(), location->offset, record).ok() && IsWholeRecord(key, record);
    return is_whole ? index_.Add(key, record) : index_.NoteUnreadable(key);
  }

  const Survey& survey_;
  NewIndex& index_;
  const RepairOptions& options_;
  Salvaged found_;
  uint64_t unmatched_places_ = 0;  // The sum of the hashes of records' locations, less the tables'.
  uint64_t done_bytes_ = 0;
  uint64_t total_bytes_ = 0;
};

}  // namespace

absl::StatusOr<Salvaged> SalvageRecords(const Survey& survey, NewIndex& index,
                                        const RepairOptions& options) {
  return Salvager(survey, index, options).Run();
}

}  // namespace embank
