#include "storage/repair/survey.h"

#include <rocksdb/db.h>
#include <rocksdb/write_batch.h>

#include <algorithm>
#include <optional>
#include <utility>

#include "base/status.h"
#include "storage/folder/store_format.h"
#include "storage/rocks/files/blob_file.h"
#include "storage/rocks/files/coding.h"
#include "storage/rocks/files/file_window.h"
#include "storage/rocks/files/log_file.h"
#include "storage/rocks/files/record_search.h"
#include "storage/rocks/files/state_file.h"
#include "storage/rocks/files/table_file.h"

namespace embank {
namespace {

// Collects the changes to the catalog that tables and logs hold, and keeps each key's latest.
class CatalogHistory final : public rocksdb::WriteBatch::Handler {
 public:
  void Add(const rocksdb::Slice& key, uint64_t sequence, std::optional<std::string> value) {
    auto& latest = changes_[key.ToString()];
    if (sequence >= latest.first) latest = {sequence, std::move(value)};
  }

  // A message of the log is a WriteBatch, which starts with its first sequence number.
  void AddLogMessage(const std::string& message) {
    if (message.size() < sizeof(sequence_)) return;
    sequence_ = FixedAt<uint64_t>(message, 0);
    rocksdb::WriteBatch(message).Iterate(this).PermitUncheckedError();
  }

  rocksdb::Status PutCF(uint32_t family, const rocksdb::Slice& key,
                        const rocksdb::Slice& value) override {
    if (family == 0) Add(key, sequence_, value.ToString());
    has_unknown_keys_ |= family != 0 && key.size() != sizeof(Key);
    ++sequence_;
    return {};
  }

  rocksdb::Status DeleteCF(uint32_t family, const rocksdb::Slice& key) override {
    if (family == 0) Add(key, sequence_, std::nullopt);
    ++sequence_;
    return {};
  }

  CatalogEntries Latest() const {
    CatalogEntries entries;
    for (const auto& [key, change] : changes_) {
      if (change.second) entries[key] = *change.second;
    }
    return entries;
  }

  bool has_unknown_keys() const { return has_unknown_keys_; }

 private:
  std::map<std::string, std::pair<uint64_t, std::optional<std::string>>> changes_;
  uint64_t sequence_ = 0;
  bool has_unknown_keys_ = false;
};

// Manifests and options have the names of families as plain text, whatever else is wrong with them.
void AddViewsNamedIn(const fs::path& path, std::set<Key>& views) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  const std::string text = ReadFile(path, size_t{256} << 20).value_or("");
  for (size_t at = text.find_first_of(kDigits); at != std::string::npos;
       at = text.find_first_of(kDigits, text.find_first_not_of(kDigits, at))) {
    if (const auto view = KeyFromHex(std::string_view(text).substr(at, 2 * sizeof(Key))))
      views.insert(*view);
  }
}

// Returns whether the table is whole, as far as it has been read: only the catalog's are read here.
absl::StatusOr<bool> SurveyTable(const fs::path& path, CatalogHistory& history,
                                 std::set<Key>& views) {
  const absl::StatusOr<TableFile> table = TableFile::Open(path);
  if (absl::IsDataLoss(table.status())) return false;
  EMBANK_RETURN_IF_ERROR(table.status());
  if (const std::optional<Key> view = ViewOfFamily(table->family_name())) {
    views.insert(*view);
    return true;
  }
  if (table->family_name() != rocksdb::kDefaultColumnFamilyName) return NeedsNewerVersion();
  return table->ForEachEntry([&](const rocksdb::ParsedEntryInfo& entry, std::string_view value) {
    history.Add(
        entry.user_key, entry.sequence,
        entry.type == rocksdb::kEntryPut ? std::optional<std::string>(value) : std::nullopt);
    return absl::OkStatus();
  });
}

// Such a version writes a new manifest, but neither the state file nor the catalog's copy.
bool WasLastOpenedByEarlierVersion(const Survey& survey) {
  const std::optional<DatabaseState> state = StateFile::Read(survey.folder);
  return state && !state->is_open &&
         std::ranges::any_of(survey.files, [&](const DatabaseFile& file) {
           return file.kind == FileKind::kManifest && file.number > state->manifest.number;
         });
}

using ViewAndId = std::pair<Key, uint32_t>;

absl::StatusOr<std::optional<ViewAndId>> FamilyOfBlobFile(const fs::path& path,
                                                          std::span<const Key> views) {
  EMBANK_ASSIGN_OR_RETURN(FileWindow file, FileWindow::Open(path));
  const std::optional<uint32_t> id = ParseBlobHeader(file.Read(0, kBlobHeaderBytes));
  std::optional<ViewAndId> found;
  if (!id) return found;
  const absl::Status status =
      SearchRecords(path, FileKind::kBlob, views, [&](const FoundRecord& first) {
        found = {first.key.view, *id};
        return absl::CancelledError("one is enough");
      });
  if (!found) EMBANK_RETURN_IF_ERROR(status);
  return found;
}

// RocksDB reads a blob file only for the family whose id is in its header.
absl::Status ChooseFamilyIds(Survey& survey) {
  std::map<ViewAndId, uint64_t> bytes;
  for (const DatabaseFile& file : survey.files) {
    if (file.kind != FileKind::kBlob) continue;
    EMBANK_ASSIGN_OR_RETURN(const std::optional family,
                            FamilyOfBlobFile(survey.folder / file.name, survey.views));
    if (family) bytes[*family] += file.bytes;
  }
  std::vector<std::pair<ViewAndId, uint64_t>> claims(bytes.begin(), bytes.end());
  std::ranges::sort(claims, std::greater(), [](const auto& claim) { return claim.second; });
  constexpr uint32_t kLargestLikelyId = 1 << 24;
  std::set<uint32_t> taken = {0};
  for (const auto& [family, size] : claims) {
    const auto& [view, id] = family;
    if (id <= kLargestLikelyId && !survey.family_ids.contains(view) && taken.insert(id).second)
      survey.family_ids[view] = id;
  }
  uint32_t last = *taken.rbegin();
  for (const Key& view : survey.views) survey.family_ids.try_emplace(view, ++last);
  return absl::OkStatus();
}

}  // namespace

absl::Status NeedsNewerVersion() {
  return Unsupported("it has a part that only a newer version knows. Upgrade embank.");
}

absl::StatusOr<Survey> SurveyStore(const fs::path& store) {
  Survey survey{.folder = store / kDatabaseFolder};
  EMBANK_ASSIGN_OR_RETURN(survey.files, ListDatabaseFiles(survey.folder));
  CatalogHistory history;
  std::set<Key> views;
  for (const DatabaseFile& file : survey.files) {
    const fs::path path = survey.folder / file.name;
    absl::StatusOr<bool> is_whole = true;
    if (file.kind == FileKind::kTable) {
      is_whole = SurveyTable(path, history, views);
    } else if (file.kind == FileKind::kLog) {
      is_whole = ForEachLogMessage(
          path, [&history](const std::string& message) { history.AddLogMessage(message); });
    } else if (file.kind != FileKind::kBlob) {
      AddViewsNamedIn(path, views);
    }
    EMBANK_RETURN_IF_ERROR(is_whole.status());
    if (!*is_whole) survey.damaged_files.insert(file.name);
  }
  if (history.has_unknown_keys()) return NeedsNewerVersion();
  EMBANK_ASSIGN_OR_RETURN(CatalogEntries copy,
                          ReadCatalogCopy(store, &survey.is_catalog_copy_damaged));
  survey.catalog = JoinCatalogs(history.Latest(), std::move(copy),
                                /*may_have_gaps=*/!WasLastOpenedByEarlierVersion(survey));
  for (const auto& [key, value] : survey.catalog) {
    if (!key.starts_with(kViewPrefix)) continue;
    if (const auto view = KeyFromHex(key.substr(kViewPrefix.size()))) views.insert(*view);
  }
  survey.views.assign(views.begin(), views.end());
  EMBANK_RETURN_IF_ERROR(ChooseFamilyIds(survey));
  return survey;
}

}  // namespace embank
