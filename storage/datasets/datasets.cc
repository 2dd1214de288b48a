#include "storage/datasets/datasets.h"

#include <algorithm>
#include <ranges>
#include <set>
#include <utility>

#include "absl/strings/str_join.h"
#include "base/status.h"
#include "base/text.h"
#include "storage/datasets/entry_removal.h"
#include "storage/datasets/view_inputs.h"
#include "storage/folder/store_format.h"
#include "storage/located_entries.h"
#include "storage/store_state.h"

namespace embank {
namespace {

// Views of one rule share their keys, which take long to work out.
using ViewsByRule = std::map<InputRule, std::map<Key, ViewId>>;

void AddViews(const Database& database, ViewsByRule& views) {
  for (const FamilyPtr& family : database.Families()) {
    const ViewId id = database.IdOf(family->view);
    if (!id.canonical_text.empty()) views[InputRule::Of(id.canonical_text)][id.hash] = id;
  }
}

// The keys of `going` that none of `staying` has, sorted, and each once.
absl::StatusOr<std::vector<Key>> UnsharedKeys(std::span<const DatasetPtr> going,
                                              std::span<const DatasetPtr> staying,
                                              const InputRule& rule,
                                              const Store::ShouldStop& stop) {
  std::vector<Key> keys;
  for (const DatasetPtr& dataset : going) {
    const absl::StatusOr<std::vector<Key>> more = SortedKeys(*dataset, rule, stop);
    if (absl::IsDataLoss(more.status())) continue;  // It goes all the same, but its entries stay.
    EMBANK_RETURN_IF_ERROR(more.status());
    const auto added = keys.insert(keys.end(), more->begin(), more->end());
    std::ranges::inplace_merge(keys, added, kKeyOrder);
  }
  keys.erase(std::ranges::unique(keys).begin(), keys.end());
  for (const DatasetPtr& dataset : staying) {
    EMBANK_ASSIGN_OR_RETURN(const std::vector<Key> used, SortedKeys(*dataset, rule, stop));
    std::vector<Key> rest;
    std::ranges::set_difference(keys, used, std::back_inserter(rest), kKeyOrder);
    keys = std::move(rest);
  }
  return keys;
}

absl::Status RemoveEntries(Store::State& state, const Key& view, std::span<const Key> keys,
                           const Store::ShouldStop& stop, Freed& freed) {
  const auto measure = [&]() -> uint64_t {
    const FamilyPtr family = state.own->FindFamily(view);
    return family == nullptr ? 0 : state.own->BytesOf(*family);
  };
  if (keys.empty()) return absl::OkStatus();
  state.own->Flush().IgnoreError();
  const uint64_t before = measure();
  EMBANK_ASSIGN_OR_RETURN(const int64_t entries, DeleteEntries(state, view, keys, stop));
  // Even if there were none, since an earlier removal may have ended here.
  EMBANK_RETURN_IF_ERROR(ReclaimSpace(state, view, stop));
  freed.entries += entries;
  freed.bytes += before - std::min(before, measure());
  return absl::OkStatus();
}

}  // namespace

absl::Status NoSuchDataset(std::string_view name, std::span<const DatasetFile> files) {
  constexpr size_t kMostListed = 20;
  const std::string_view plain = name.substr(0, name.find('@'));
  EMBANK_RETURN_IF_ERROR(CheckDatasetName(plain));
  std::set<std::string> names;
  for (const DatasetFile& file : files) {
    if (!file.is_replaced) names.insert(file.name);
  }
  if (names.contains(std::string(plain))) {
    return absl::NotFoundError(absl::StrCat("the data set ", Quote(plain),
                                            " has been replaced since it was opened, and the "
                                            "earlier version is gone. Open it again."));
  }
  const auto end = std::next(names.begin(), std::min(names.size(), kMostListed));
  return absl::NotFoundError(
      absl::StrCat("the store has no data set ", Quote(plain),
                   " (it has: ", names.empty() ? "none" : absl::StrJoin(names.begin(), end, ", "),
                   end == names.end() ? "" : ", ...", ")."));
}

absl::StatusOr<std::vector<DatasetFile>> VerifyFiles(const DatasetFolder& folder,
                                                     const Store::ShouldStop& stop) {
  EMBANK_RETURN_IF_ERROR(folder.CheckListed());
  std::vector<DatasetFile> files;
  for (DatasetFile& file : folder.Files()) {
    file.dataset = folder.Reopen(file);
    const absl::Status status =
        file.dataset.ok() ? (*file.dataset)->Verify(stop) : file.dataset.status();
    if (absl::IsUnimplemented(status)) continue;  // A newer version's is kept as it is.
    if (absl::IsNotFound(status)) {
      const std::optional<DatasetFile> latest = folder.Latest(file.name);
      if (!latest || latest->number != file.number) continue;  // It was replaced meanwhile.
    } else if (!absl::IsDataLoss(status)) {
      EMBANK_RETURN_IF_ERROR(status);
    }
    if (!status.ok()) file.dataset = DamagedDataset(file.name);
    files.push_back(std::move(file));
  }
  return files;
}

absl::StatusOr<DatasetPtr> Datasets::Find(std::string_view name) const {
  absl::StatusOr<DatasetPtr> found = state_.own_datasets.Find(name);
  if (absl::IsNotFound(found.status()) && state_.base_datasets)
    found = state_.base_datasets->Find(name);
  if (!absl::IsNotFound(found.status())) return found;
  EMBANK_ASSIGN_OR_RETURN(const std::vector<ListedDataset> listed, List());
  const auto files = listed | std::views::transform(&ListedDataset::file);
  return NoSuchDataset(name, std::vector(files.begin(), files.end()));
}

absl::StatusOr<std::vector<ListedDataset>> Datasets::List() const {
  EMBANK_RETURN_IF_ERROR(state_.own_datasets.CheckListed());
  std::vector<ListedDataset> listed;
  for (DatasetFile& file : state_.own_datasets.Files()) listed.push_back({std::move(file)});
  if (!state_.base_datasets) return listed;
  EMBANK_RETURN_IF_ERROR(state_.base_datasets->CheckListed());
  for (DatasetFile& file : state_.base_datasets->Files()) {
    if (!file.is_replaced && !state_.own_datasets.Latest(file.name))
      listed.push_back({.file = std::move(file), .is_in_base = true});
  }
  return listed;
}

absl::StatusOr<std::map<Key, Coverage>> Datasets::Cover(const Dataset& dataset,
                                                        const Store::ShouldStop& stop) const {
  constexpr size_t kKeysPerStep = 1 << 16;
  std::vector<const Database*> databases = {state_.own.get(), state_.base.get()};
  std::erase(databases, nullptr);
  ViewsByRule views;
  for (const Database* database : databases) AddViews(*database, views);
  std::map<Key, Coverage> covered;
  for (const auto& [rule, ids] : views) {
    EMBANK_ASSIGN_OR_RETURN(const std::vector<Key> keys, SortedKeys(dataset, rule, stop));
    for (const auto& [hash, id] : ids) {
      std::vector<bool> is_stored(keys.size());
      for (const Database* database : databases) {
        const absl::Status status = MarkStored(*database, hash, keys, stop, is_stored).status();
        if (!absl::IsDataLoss(status)) EMBANK_RETURN_IF_ERROR(status);
      }
      std::vector<Key> step;
      for (size_t at = 0; at < keys.size(); ++at) {
        if (is_stored[at]) ++covered[hash].rows;
        if (is_stored[at] && (at == 0 || keys[at] != keys[at - 1])) step.push_back(keys[at]);
        if (step.size() < kKeysPerStep && (step.empty() || at + 1 < keys.size())) continue;
        covered[hash].bytes += store_.Locate(id, RowFormat(), step).Bytes();
        step.clear();
      }
    }
  }
  return covered;
}

absl::StatusOr<Freed> Datasets::Remove(std::span<const std::string> names,
                                       const Store::ShouldStop& stop) {
  EMBANK_ASSIGN_OR_RETURN(const auto turn, state_.AwaitTurnToImport(stop));
  const absl::MutexLock lock(state_.datasets_mutex);
  EMBANK_RETURN_IF_ERROR(state_.own->CheckInPlace());
  EMBANK_ASSIGN_OR_RETURN(const std::vector<ListedDataset> listed, List());
  std::vector<DatasetFile> files;
  std::vector<DatasetPtr> going;
  std::vector<DatasetPtr> staying;
  for (const auto& [file, is_in_base] : listed) {
    const bool goes = !is_in_base && std::ranges::count(names, file.name) > 0;
    if (goes) files.push_back(file);
    if (file.dataset.ok()) {
      // Nobody can read a replaced version that is damaged, so it spares no entries.
      if (file.is_replaced && absl::IsDataLoss((*file.dataset)->Verify(stop))) continue;
      (goes ? going : staying).push_back(*file.dataset);
    } else if (!goes && !file.is_replaced) {
      return Within("cannot tell which entries are still in use", file.dataset.status());
    }
  }
  if (files.empty()) return Freed();

  ViewsByRule views;
  AddViews(*state_.own, views);
  Freed freed;
  for (const auto& [rule, ids] : views) {
    EMBANK_ASSIGN_OR_RETURN(const std::vector<Key> keys,
                            Within("cannot tell which entries are still in use",
                                   UnsharedKeys(going, staying, rule, stop)));
    for (const Key& view : std::views::keys(ids))
      EMBANK_RETURN_IF_ERROR(RemoveEntries(state_, view, keys, stop, freed));
  }
  // Last, so that a removal that was interrupted can be run again.
  for (const DatasetFile& file : files) {
    EMBANK_RETURN_IF_ERROR(state_.own_datasets.Remove(file));
    freed.bytes += file.bytes;
  }
  return freed;
}

absl::StatusOr<Freed> Datasets::RemoveReplaced() {
  const absl::MutexLock lock(state_.datasets_mutex);
  Freed freed;
  for (const DatasetFile& file : state_.own_datasets.Files()) {
    if (!file.is_replaced) continue;
    EMBANK_RETURN_IF_ERROR(state_.own->CheckInPlace());
    EMBANK_RETURN_IF_ERROR(state_.own_datasets.Remove(file));
    freed.bytes += file.bytes;
  }
  return freed;
}

absl::StatusOr<std::vector<DatasetFile>> Datasets::Verify(bool drop,
                                                          const Store::ShouldStop& stop) {
  EMBANK_ASSIGN_OR_RETURN(std::vector<DatasetFile> files, VerifyFiles(state_.own_datasets, stop));
  if (drop) {
    const absl::MutexLock lock(state_.datasets_mutex);
    const fs::path store = state_.own->folder().held();
    const fs::path aside = store / NewSetAsideFolder(store);
    for (const DatasetFile& file : files) {
      if (!file.dataset.ok()) EMBANK_RETURN_IF_ERROR(state_.own_datasets.SetAside(file, aside));
    }
  } else if (state_.base_datasets) {
    EMBANK_ASSIGN_OR_RETURN(const std::vector<DatasetFile> more,
                            VerifyFiles(*state_.base_datasets, stop));
    files.insert(files.end(), more.begin(), more.end());
  }
  return files;
}

}  // namespace embank
