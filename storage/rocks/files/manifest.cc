#include "storage/rocks/files/manifest.h"

#include <algorithm>
#include <initializer_list>

#include "base/status.h"
#include "storage/folder/held_folder.h"
#include "storage/rocks/files/coding.h"
#include "storage/rocks/files/log_file.h"
#include "storage/rocks/files/names.h"
#include "storage/rocks/files/state_file.h"

namespace embank {
namespace {

// From db/version_edit.h in RocksDB's source. Every later RocksDB reads them.
enum Tag : uint16_t {
  kLogNumber = 2,
  kNextFileNumber = 3,
  kLastSequence = 4,
  kNewTable = 103,
  kFamily = 200,
  kNewFamily = 201,
  kMaxFamily = 203,
  kNewBlobFile = 400,
};
enum TableField : uint8_t { kEndOfTable = 1, kOldestBlobFile = 4, kEpoch = 13 };

void AppendVarints(std::string& edit, std::initializer_list<uint64_t> numbers) {
  for (const uint64_t number : numbers) AppendVarint(edit, number);
}

void AppendTable(std::string& edit, const rocksdb::SstFileMetaData& table) {
  const auto append_field = [&edit](TableField field, uint64_t number) {
    AppendVarints(edit, {field, VarintBytes(number), number});
  };
  AppendVarints(edit, {kNewTable, /*level=*/0, table.file_number, table.size});
  AppendWithLength(edit, table.smallest);
  AppendWithLength(edit, table.largest);
  AppendVarints(edit, {table.smallest_seqno, table.largest_seqno});
  append_field(kEpoch, table.epoch_number);
  if (table.oldest_blob_file_number != 0)
    append_field(kOldestBlobFile, table.oldest_blob_file_number);
  AppendVarint(edit, kEndOfTable);
}

std::string Serialize(const Manifest& manifest) {
  std::string file;
  uint32_t max_family = 0;
  for (const ListedFamily& family : manifest.families) {
    max_family = std::max(max_family, family.id);
    if (family.id != 0) {
      std::string edit;
      AppendVarints(edit, {kFamily, family.id, kNewFamily});
      AppendWithLength(edit, family.name);
      AppendLogMessage(file, edit);
    }
    std::string edit;
    AppendVarints(edit, {kFamily, family.id});
    for (const ListedBlobFile& blob : family.blob_files) {
      // The zeros are an empty checksum, its empty name, and the end.
      AppendVarints(edit, {kNewBlobFile, blob.number, blob.records, blob.record_bytes, 0, 0, 0});
    }
    for (const rocksdb::SstFileMetaData& table : family.tables) AppendTable(edit, table);
    AppendLogMessage(file, edit);
  }
  // Last, because RocksDB refuses a manifest without it, and so one that is cut anywhere.
  std::string edit;
  AppendVarints(edit, {kLogNumber, 0, kNextFileNumber, manifest.number + 1, kLastSequence,
                       manifest.last_sequence, kMaxFamily, max_family});
  AppendLogMessage(file, edit);
  return file;
}

}  // namespace

absl::Status InstallManifest(const fs::path& folder, const Manifest& manifest) {
  const std::string name = FileName(FileKind::kManifest, manifest.number);
  const std::string contents = Serialize(manifest);
  EMBANK_RETURN_IF_ERROR(ReplaceFile(folder / name, contents));
  EMBANK_RETURN_IF_ERROR(StateFile::Replace(
      folder, {.manifest = {.number = manifest.number, .bytes = contents.size()}}));
  EMBANK_RETURN_IF_ERROR(ReplaceFile(folder / kCurrentFile, name + "\n"));
  return SyncFolder(folder);
}

}  // namespace embank
