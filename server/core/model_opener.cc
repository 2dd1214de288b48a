#include "server/core/model_opener.h"

#include <algorithm>
#include <system_error>
#include <utility>

#include "absl/time/clock.h"
#include "base/status.h"
#include "base/system/log.h"
#include "base/text.h"
#include "model/inspect.h"
#include "model/misread.h"
#include "server/workers/worker_starter.h"

namespace embank {
namespace {

OpenedModel FromSpec(const std::string& name, std::string origin, std::string source,
                     const ModelSpec& spec) {
  return {.name = name,
          .record = {.fingerprint = spec.description.fingerprint,
                     .origin = std::move(origin),
                     .source = std::move(source)},
          .description = spec.description,
          .unused_heads = spec.unused_heads};
}

absl::StatusOr<OpenedModel> FromHub(const std::string& name, const std::string& origin,
                                    const absl::StatusOr<HubModel>& found) {
  EMBANK_RETURN_IF_ERROR(found.status());
  return FromSpec(name, origin, SplitRevision(origin).At(found->commit), found->spec);
}

bool IsOfMisreadFiles(const NameRecord& record) {
  if (IsFolderSource(record.source)) return WasMisread(record.source, record.fingerprint);
  const HubName name = SplitRevision(record.source);
  return WasMisread(CachedFolder(name, name.revision), record.fingerprint);
}

}  // namespace

ModelOpener::ModelOpener(Store& store, WorkerStarter& starter, DownloadObserver observer)
    : store_(store),
      starter_(starter),
      observer_([&starter, observer = std::move(observer)](std::string_view file, uint64_t done,
                                                           uint64_t total) {
        return !starter.is_stopping() && (!observer || observer(file, done, total));
      }) {}

absl::StatusOr<OpenedModel> ModelOpener::Open(
    const std::string& alias, const std::string& source, const fs::path& working_directory,
    absl::FunctionRef<bool(const std::string& name)> is_served) {
  const fs::path folder = AbsolutePath(working_directory / source);
  if (source.empty()) return Invalid("name a folder or a model on the Hugging Face Hub.");
  EMBANK_RETURN_IF_ERROR(CheckUtf8(alias + folder.string()));
  if (IsPythonSource(source)) {
    absl::StatusOr<OpenedModel> opened =
        OpenPython(alias.empty() ? source : alias, source, working_directory);
    SupersedeMisread(source, opened);
    return opened;
  }
  if (IsFile(folder)) return Invalid("it is a file. Name the folder that holds it.");

  const bool is_folder = IsDirectory(folder) || !SplitRevision(source).IsValid() ||
                         store_.FindName(folder.string()).ok();
  std::string origin = is_folder ? folder.string() : source;
  const std::string name = alias.empty() ? origin : alias;
  const absl::StatusOr<NameRecord> last = store_.FindName(name);
  // A name alone may be an alias that the store remembers.
  const bool follows_name = alias.empty() && last.ok();
  if (follows_name) origin = last->origin;

  absl::StatusOr<OpenedModel> opened;
  if (IsPythonSource(origin)) {
    opened = OpenRemembered(name);
  } else if (!IsFolderSource(origin)) {
    opened = OpenHub(name, origin, is_served(name));
  } else if (IsGone(origin) && last.ok() && last->origin == origin) {
    opened = Describe(name, *last);
  } else {
    opened = OpenFolder(name, origin);
  }
  SupersedeMisread(origin, opened);
  if (opened.ok() && follows_name) opened->found_through = *last;
  return opened;
}

absl::StatusOr<OpenedModel> ModelOpener::OpenHub(const std::string& name, const std::string& origin,
                                                 bool is_served) const {
  const HubName hub_name = SplitRevision(origin);
  const NameRecord last = store_.FindName(name).value_or(NameRecord{});
  const bool remembered = last.origin == origin;
  if (remembered) {
    if (is_served) return Describe(name, last);
    // A warm store needs no download, whether the cache has none of the files or only some.
    const absl::StatusOr<HubModel> cached = FindInHubCache(hub_name);
    // One commit is one model, except for an adapter, whose base may move on.
    if (!cached.ok() || (last.source.ends_with(cached->commit) && !cached->spec.adapter &&
                         cached->spec.description.fingerprint != last.fingerprint))
      return Describe(name, last);
  }
  absl::StatusOr<OpenedModel> fetched = FromHub(name, origin, FetchFromHub(hub_name, observer_));
  if (fetched.ok() || !remembered) return fetched;
  LogWarning("serving ", Quote(name), " as the store remembers it, because ",
             fetched.status().message());
  return Describe(name, last);
}

absl::StatusOr<OpenedModel> ModelOpener::OpenPython(const std::string& name,
                                                    const std::string& origin,
                                                    const fs::path& working_directory) {
  EMBANK_ASSIGN_OR_RETURN(PythonSource python, ParsePythonSource(origin, working_directory));
  const absl::Time asked_at = absl::Now();
  const absl::MutexLock lock(describing_mutex_);
  // Whoever starts a daemon adds its models again at once, and so does each of a job's ranks.
  constexpr absl::Duration kJustNow = absl::Seconds(3);
  if (const auto known = described_.find(name);
      known != described_.end() && known->second.python == python &&
      known->second.record.origin == origin && described_at_ > asked_at - kJustNow) {
    return known->second;
  }
  EMBANK_ASSIGN_OR_RETURN(const PythonModel model, DescribePythonModel(starter_, python));
  described_at_ = absl::Now();
  const std::string& fingerprint = model.description.fingerprint;
  return described_[name] = {
             .name = name,
             .record = {.fingerprint = fingerprint, .origin = origin, .source = origin},
             .description = model.description,
             .python = std::move(python),
             .has_new_fingerprint = model.has_new_fingerprint};
}

absl::StatusOr<OpenedModel> ModelOpener::OpenRemembered(const std::string& name) const {
  EMBANK_ASSIGN_OR_RETURN(const NameRecord last, store_.FindName(name));
  EMBANK_ASSIGN_OR_RETURN(OpenedModel opened, Describe(name, last));
  opened.found_through = last;
  return opened;
}

absl::StatusOr<OpenedModel> ModelOpener::Describe(const std::string& name,
                                                  const NameRecord& record) const {
  EMBANK_ASSIGN_OR_RETURN(const ModelRecord model, store_.FindModel(record.fingerprint));
  OpenedModel remembered{.name = name, .record = record, .description = model.description};
  if (model.description.revision != 0 || IsPythonSource(record.source)) return remembered;

  // Only its files can tell whether the first release read them rightly.
  const HubName hub_name = SplitRevision(record.source);
  if (!IsFolderSource(record.source) && !HasCachedFiles(hub_name)) return remembered;
  absl::StatusOr<OpenedModel> now =
      IsFolderSource(record.source)
          ? OpenFolder(name, record.source)
          : FromHub(name, record.origin, FetchFromHub(hub_name, observer_));
  SupersedeMisread(record.origin, now);
  const bool is_same = now.ok() && now->record.fingerprint == record.fingerprint;
  if (is_same || IsOfMisreadFiles(record)) return now;
  return remembered;
}

void ModelOpener::SupersedeMisread(const std::string& origin,
                                   const absl::StatusOr<OpenedModel>& now) const {
  const auto is_misread = [&](const NameRecord& record) {
    if (!IsPythonSource(record.source)) return IsOfMisreadFiles(record);
    if (record.origin != origin) return false;
    return now.ok() ? now->has_new_fingerprint && now->record.fingerprint != record.fingerprint
                    : absl::IsUnimplemented(now.status());
  };
  for (auto& [model, names] : store_.Models().value_or(std::vector<ModelRecord>())) {
    if (model.revision != 0 || model.is_superseded) continue;
    std::vector<std::string> current;
    std::vector<NameRecord> records;
    for (const std::string& name : names) {
      const NameRecord record = store_.FindName(name).value_or(NameRecord{});
      if (record.fingerprint != model.fingerprint) continue;
      current.push_back(name);
      records.push_back(record);
    }
    // The same entries are right for another folder that has only the files which were read.
    if (std::ranges::count(records, origin, &NameRecord::origin) == 0 ||
        !std::ranges::all_of(records, is_misread))
      continue;
    model.is_superseded = true;
    LogWarning(
        "an earlier embank misread the model ", Quote(current.front()),
        ", so what it stored is no longer served. `embank rm --superseded` frees the space.");
    // A store that can't be written is checked each time.
    store_.Remember(current.front(), records.front(), model).IgnoreError();
  }
}

absl::StatusOr<fs::path> ModelOpener::Download(const HubName& name, const std::string& fingerprint,
                                               const std::function<bool()>& wanted) const {
  // The fingerprint shows that a snapshot is whole, even if the cache has no list of its files.
  fs::path snapshot = CachedFolder(name, name.revision);
  if (const absl::StatusOr<ModelSpec> cached = InspectFolder(snapshot);
      cached.ok() && cached->description.fingerprint == fingerprint)
    return snapshot;
  EMBANK_ASSIGN_OR_RETURN(
      const HubModel fetched,
      FetchFromHub(name, [&](std::string_view file, uint64_t done, uint64_t total) {
        return wanted() && observer_(file, done, total);
      }));
  return fetched.folder;
}

absl::StatusOr<OpenedModel> ModelOpener::OpenFolder(const std::string& name,
                                                    const fs::path& folder) const {
  EMBANK_ASSIGN_OR_RETURN(const ModelSpec spec, InspectFolder(folder, &observer_));
  return FromSpec(name, folder, folder, spec);
}

bool IsGone(const fs::path& folder) {
  std::error_code error;
  return !IsDirectory(folder) || fs::is_empty(folder, error);
}

}  // namespace embank
