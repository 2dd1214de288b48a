#include "server/model_opener.h"

#include <system_error>
#include <utility>

#include "absl/time/clock.h"
#include "base/log.h"
#include "base/status.h"
#include "base/text.h"
#include "model/inspect.h"
#include "server/worker_starter.h"

namespace embank {

ModelOpener::ModelOpener(const Store& store, WorkerStarter& starter, DownloadObserver observer)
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
  if (IsPythonSource(source))
    return OpenPython(alias.empty() ? source : alias, source, working_directory);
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
  if (opened.ok() && follows_name) opened->found_through = *last;
  return opened;
}

absl::StatusOr<OpenedModel> ModelOpener::OpenHub(const std::string& name, const std::string& origin,
                                                 bool is_served) const {
  const HubName hub_name = SplitRevision(origin);
  const auto source_of = [&hub_name](const HubModel& found) {
    return absl::StrCat(hub_name.repository, "@", found.commit);
  };
  const NameRecord last = store_.FindName(name).value_or(NameRecord{});
  const bool remembered = last.origin == origin;
  if (remembered) {
    if (is_served) return Describe(name, last);
    // A warm store needs no download, whether the cache has none of the files or only some.
    const absl::StatusOr<HubModel> cached = FindInHubCache(hub_name);
    if (!cached.ok() || (source_of(*cached) == last.source &&
                         cached->spec.description.fingerprint != last.fingerprint))
      return Describe(name, last);
  }
  const absl::StatusOr<HubModel> fetched = FetchFromHub(hub_name, observer_);
  if (fetched.ok()) {
    const ModelDescription& description = fetched->spec.description;
    return OpenedModel{.name = name,
                       .record = {.fingerprint = description.fingerprint,
                                  .origin = origin,
                                  .source = source_of(*fetched)},
                       .description = description};
  }
  if (!remembered) return fetched.status();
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
  EMBANK_ASSIGN_OR_RETURN(const ModelDescription description,
                          DescribePythonModel(starter_, python));
  described_at_ = absl::Now();
  return described_[name] = {
             .name = name,
             .record = {.fingerprint = description.fingerprint, .origin = origin, .source = origin},
             .description = description,
             .python = std::move(python)};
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
  return OpenedModel{.name = name, .record = record, .description = model.description};
}

absl::StatusOr<fs::path> ModelOpener::Download(const HubName& name, const std::string& fingerprint,
                                               const std::function<bool()>& wanted) const {
  absl::StatusOr<HubModel> found = FindInHubCache(name);
  if (!found.ok() || found->spec.description.fingerprint != fingerprint) {
    found = FetchFromHub(name, [&](std::string_view file, uint64_t done, uint64_t total) {
      return wanted() && observer_(file, done, total);
    });
  }
  EMBANK_RETURN_IF_ERROR(found.status());
  return found->folder;
}

absl::StatusOr<OpenedModel> OpenFolder(const std::string& name, const fs::path& folder) {
  EMBANK_ASSIGN_OR_RETURN(const ModelSpec spec, InspectFolder(folder));
  return OpenedModel{
      .name = name,
      .record = {.fingerprint = spec.description.fingerprint, .origin = folder, .source = folder},
      .description = spec.description};
}

bool IsGone(const fs::path& folder) {
  std::error_code error;
  return !IsDirectory(folder) || fs::is_empty(folder, error);
}

}  // namespace embank
