#include "storage/format/catalog_copy.h"

#include <utility>
#include <vector>

#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "base/status.h"
#include "storage/folder/held_folder.h"
#include "storage/format/checksum.h"
#include "storage/rocks/files/file_window.h"

namespace embank {
namespace {

constexpr size_t kMostBytes = size_t{256} << 20;

std::string Line(std::string_view key, std::string_view value) {
  const std::string fields = absl::StrCat(absl::CEscape(key), "\t", absl::CEscape(value));
  return absl::StrCat(absl::Hex(Xxh3(fields.data(), fields.size(), 0), absl::kZeroPad16), "\t",
                      fields);
}

std::string Serialize(const CatalogEntries& entries) {
  std::string text;
  for (const auto& [key, value] : entries) absl::StrAppend(&text, Line(key, value), "\n");
  return text;
}

}  // namespace

uint64_t GenerationOf(const CatalogEntries& entries) {
  const auto found = entries.find(kGenerationKey);
  uint64_t generation = 0;
  return found != entries.end() && absl::SimpleAtoi(found->second, &generation) ? generation : 0;
}

absl::StatusOr<CatalogEntries> ReadCatalogCopy(const fs::path& store, bool* is_damaged) {
  absl::StatusOr<FileWindow> file = FileWindow::Open(store / kCatalogCopyFile);
  if (absl::IsNotFound(file.status())) return CatalogEntries();
  EMBANK_RETURN_IF_ERROR(file.status());
  const std::string_view text = file->Read(0, kMostBytes);
  EMBANK_RETURN_IF_ERROR(file->status());
  CatalogEntries entries;
  for (const std::string_view line : absl::StrSplit(text, '\n')) {
    const std::vector<std::string_view> fields = absl::StrSplit(line, '\t');
    std::string key;
    std::string value;
    if (fields.size() == 3 && absl::CUnescape(fields[1], &key) &&
        absl::CUnescape(fields[2], &value) && Line(key, value) == line)
      entries[key] = std::move(value);
  }
  if (is_damaged != nullptr) *is_damaged = Serialize(entries) != text;
  return entries;
}

absl::Status WriteCatalogCopy(const fs::path& store, const CatalogEntries& entries) {
  EMBANK_RETURN_IF_ERROR(ReplaceFile(store / kCatalogCopyFile, Serialize(entries)));
  return SyncFolder(store);
}

CatalogEntries JoinCatalogs(CatalogEntries in_rocksdb, CatalogEntries copy, bool may_have_gaps) {
  const bool copy_wins = GenerationOf(copy) + (may_have_gaps ? 1 : 0) > GenerationOf(in_rocksdb);
  CatalogEntries& winner = copy_wins ? copy : in_rocksdb;
  winner.merge(copy_wins ? in_rocksdb : copy);
  return std::move(winner);
}

}  // namespace embank
