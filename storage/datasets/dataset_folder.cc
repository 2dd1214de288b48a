#include "storage/datasets/dataset_folder.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <ranges>
#include <system_error>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "base/status.h"
#include "storage/datasets/dataset_writer.h"
#include "storage/folder/held_folder.h"

namespace embank {
namespace {

constexpr std::string_view kLatestEnding = ".dataset";
constexpr std::string_view kReplacedEnding = ".replaced";
constexpr std::chrono::hours kKeptUnread(24);
// Each takes a mapping.
constexpr size_t kMostDatasets = 4096;
constexpr size_t kMostReplaced = 4096;

std::optional<DatasetFile> ParseDatasetFileName(const fs::path& path) {
  DatasetFile file{.name = absl::StrReplaceAll(path.stem().stem().string(), {{"+", "/"}}),
                   .is_replaced = path.extension() == kReplacedEnding};
  const std::string number = path.stem().extension();
  if (number.empty() || !absl::SimpleAtoi(number.substr(1), &file.number) ||
      !CheckDatasetName(file.name).ok() || file.FileName() != path.filename())
    return std::nullopt;
  return file;
}

void MarkRead(const fs::path& path) { utimensat(AT_FDCWD, path.c_str(), nullptr, 0); }

}  // namespace

std::string DatasetFile::FileName() const {
  return absl::StrCat(absl::StrReplaceAll(name, {{"/", "+"}}), ".", number,
                      is_replaced ? kReplacedEnding : kLatestEnding);
}

DatasetFolder::DatasetFolder(const fs::path& store) : path_(store / kName) {
  std::error_code error;
  for (fs::directory_iterator it(path_, error), end; !error && it != end; it.increment(error)) {
    std::optional<DatasetFile> file = ParseDatasetFileName(it->path());
    if (!file) continue;
    if (std::error_code unknown; it->is_regular_file(unknown)) file->bytes = it->file_size(unknown);
    file->dataset = Reopen(*file);
    versions_[file->name].push_back(*std::move(file));
  }
  if (error && error != std::errc::no_such_file_or_directory)
    listing_ = WithRealPaths(absl::ErrnoToStatus(error.value(), "cannot read " + path_.string()));
  for (std::vector<DatasetFile>& files : std::views::values(versions_))
    std::ranges::sort(files, {}, &DatasetFile::number);
}

absl::StatusOr<DatasetPtr> DatasetFolder::Reopen(const DatasetFile& file) const {
  absl::StatusOr<DatasetPtr> dataset = Dataset::Open(path_ / file.FileName(), file.name);
  return dataset.ok() ? dataset : WithRealPaths(dataset.status());
}

std::vector<DatasetFile> DatasetFolder::Files() const {
  const absl::ReaderMutexLock lock(mutex_);
  std::vector<DatasetFile> all;
  for (const std::vector<DatasetFile>& files : std::views::values(versions_)) {
    all.insert(all.end(), files.begin(), files.end());
  }
  return all;
}

std::optional<DatasetFile> DatasetFolder::Latest(std::string_view name) const {
  const absl::ReaderMutexLock lock(mutex_);
  const auto found = versions_.find(name);
  if (found == versions_.end() || found->second.back().is_replaced) return std::nullopt;
  return found->second.back();
}

absl::StatusOr<DatasetPtr> DatasetFolder::Find(std::string_view name) const {
  EMBANK_RETURN_IF_ERROR(listing_);
  const std::pair<std::string_view, std::string_view> parts =
      absl::StrSplit(name, absl::MaxSplits('@', 1));
  const std::optional<DatasetFile> latest = Latest(parts.first);
  if (!parts.second.empty()) {
    const absl::ReaderMutexLock lock(mutex_);
    const auto found = versions_.find(parts.first);
    if (found == versions_.end()) return absl::NotFoundError("");
    for (const DatasetFile& file : std::views::reverse(found->second)) {
      if (!file.dataset.ok() || (*file.dataset)->id() != parts.second) continue;
      if (file.is_replaced) MarkRead(path_ / file.FileName());
      return file.dataset;
    }
  }
  if (latest && (parts.second.empty() || !latest->dataset.ok())) return latest->dataset;
  return absl::NotFoundError("");
}

void DatasetFolder::MarkReplaced(DatasetFile& file) const {
  if (file.is_replaced) return;
  DatasetFile renamed = file;
  renamed.is_replaced = true;
  MarkRead(path_ / file.FileName());
  if (rename((path_ / file.FileName()).c_str(), (path_ / renamed.FileName()).c_str()) == 0 ||
      errno == ENOENT)
    file = renamed;
}

void DatasetFolder::Tidy() {
  std::error_code error;
  for (fs::directory_iterator it(path_, error), end; !error && it != end; it.increment(error)) {
    if (it->path().extension() == ".incomplete") unlink(it->path().c_str());
  }
  const absl::MutexLock lock(mutex_);
  for (std::vector<DatasetFile>& files : std::views::values(versions_)) {
    for (DatasetFile& file : std::span(files).first(files.size() - 1)) MarkReplaced(file);
  }
}

absl::StatusOr<DatasetPtr> DatasetFolder::Publish(
    const std::string& name, DatasetWriter& writer,
    absl::FunctionRef<absl::Status(const fs::path&)> before) {
  EMBANK_RETURN_IF_ERROR(listing_);
  DatasetFile file{.name = name, .number = 1};
  size_t latest_ones = 0;
  for (const DatasetFile& other : Files()) {
    file.number = std::max(file.number, other.number + 1);
    latest_ones += other.is_replaced || other.name == name ? 0 : 1;
  }
  if (latest_ones >= kMostDatasets) {
    return absl::ResourceExhaustedError(
        absl::StrCat("the store has ", kMostDatasets,
                     " data sets, which is the limit. Remove some with `embank rm --dataset`."));
  }
  const fs::path path = path_ / file.FileName();
  EMBANK_RETURN_IF_ERROR(before(path));
  EMBANK_RETURN_IF_ERROR(writer.file().CommitAs(path));
  absl::Status status = SyncFolder(path_);
  status.Update(SyncFolder(path_.parent_path()));
  file.dataset = status.ok() ? Reopen(file) : status;
  if (!file.dataset.ok()) {
    unlink(path.c_str());
    return file.dataset;
  }
  std::error_code error;
  file.bytes = fs::file_size(path, error);
  {
    const absl::MutexLock lock(mutex_);
    std::vector<DatasetFile>& files = versions_[name];
    for (DatasetFile& earlier : files) MarkReplaced(earlier);
    files.push_back(file);
  }
  RemoveUnread(**file.dataset);
  return file.dataset;
}

void DatasetFolder::RemoveUnread(const Dataset& latest) {
  std::multimap<fs::file_time_type, DatasetFile, std::greater<>> by_time;
  for (DatasetFile& file : Files()) {
    std::error_code error;
    const fs::file_time_type time = fs::last_write_time(path_ / file.FileName(), error);
    if (file.is_replaced) by_time.emplace(time, std::move(file));
  }
  for (size_t kept = 0; const auto& [time, file] : by_time) {
    const bool is_needless =
        file.name == latest.name() && (file.dataset.ok() ? (*file.dataset)->id() == latest.id()
                                                         : absl::IsDataLoss(file.dataset.status()));
    if (is_needless || time < fs::file_time_type::clock::now() - kKeptUnread ||
        ++kept > kMostReplaced)
      Remove(file).IgnoreError();
  }
}

void DatasetFolder::Forget(const DatasetFile& file) {
  const absl::MutexLock lock(mutex_);
  std::vector<DatasetFile>& files = versions_[file.name];
  std::erase_if(files, [&file](const DatasetFile& each) { return each.number == file.number; });
  if (files.empty()) versions_.erase(file.name);
}

absl::Status DatasetFolder::Remove(const DatasetFile& file) {
  const fs::path path = path_ / file.FileName();
  if (unlink(path.c_str()) != 0 && errno != ENOENT)
    return WithRealPaths(ErrnoError("cannot remove " + path.string()));
  Forget(file);
  SyncFolder(path_).IgnoreError();
  return absl::OkStatus();
}

absl::Status DatasetFolder::SetAside(const DatasetFile& file, const fs::path& folder) {
  EMBANK_RETURN_IF_ERROR(WithRealPaths(CreateDirectories(folder)));
  const fs::path path = path_ / file.FileName();
  if (rename(path.c_str(), (folder / file.FileName()).c_str()) != 0 && errno != ENOENT)
    return WithRealPaths(ErrnoError("cannot move " + path.string()));
  Forget(file);
  return absl::OkStatus();
}

}  // namespace embank
