#include "server/models.h"

#include <ranges>
#include <system_error>

#include "absl/strings/str_join.h"
#include "absl/time/clock.h"
#include "base/log.h"
#include "base/status.h"
#include "base/text.h"
#include "model/architectures.h"
#include "model/inspect.h"
#include "server/worker_starter.h"

namespace embank {
namespace {

bool IsFolder(std::string_view source) { return source.starts_with('/'); }

bool IsPython(std::string_view source) { return source.starts_with(kPythonScheme); }

absl::StatusOr<ModelPtr> MakeModel(ServedModel model) {
  EMBANK_ASSIGN_OR_RETURN(model.revision, CurrentRevision(model.description));
  return std::make_shared<const ServedModel>(std::move(model));
}

absl::Status PointToPython(const absl::Status& status, const std::string& source) {
  if (!absl::IsUnimplemented(status)) return status;
  return Unsupported(
      status.message(), " The worker in Python can run it: --model ",
      Quote(absl::StrCat("NAME=python:python3:embank.worker:transformers:", source)),
      ". For a sentence-transformers pipeline, put sentence_transformers for transformers; for a "
      "model with code of its own, name a function of yours.");
}

}  // namespace

Models::Models(Store& store, WorkerStarter& starter, DownloadObserver observer)
    : store_(store),
      starter_(starter),
      observer_([&starter, observer = std::move(observer)](std::string_view file, uint64_t done,
                                                           uint64_t total) {
        return !starter.is_stopping() && (!observer || observer(file, done, total));
      }) {}

absl::StatusOr<ModelPtr> Models::Add(const std::string& argument, const fs::path& working_directory,
                                     bool is_dry_run) {
  const auto [spelling, pin] = SplitFingerprint(argument);
  const auto [alias, source] = SplitAlias(spelling, working_directory);
  const absl::StatusOr<Candidate> candidate =
      Within(absl::StrCat("model ", Quote(spelling)), Open(alias, source, working_directory));
  if (!candidate.ok()) return PointToPython(candidate.status(), source);
  const std::string& name = candidate->name;
  const std::string& fingerprint = candidate->description.fingerprint;

  const bool pins_another = !pin.empty() && pin != fingerprint;
  ModelPtr pinned = pins_another ? FindServed(pin) : nullptr;
  if (pins_another && pinned == nullptr) {
    EMBANK_ASSIGN_OR_RETURN(pinned, FindEarlier({.name = name, .fingerprint = pin}, fingerprint));
  }
  if (is_dry_run) {
    const ModelDescription& description = pinned ? pinned->description : candidate->description;
    EMBANK_ASSIGN_OR_RETURN(ModelPtr model, MakeModel({.name = name, .description = description}));
    const absl::MutexLock lock(mutex_);
    return of_dry_runs_[description.fingerprint] = model;
  }
  const absl::StatusOr<ModelPtr> served =
      Within(absl::StrCat("model ", Quote(spelling)), Serve(candidate));
  EMBANK_RETURN_IF_ERROR(served.status());
  const absl::MutexLock lock(mutex_);
  if (alias.empty() && name != source) spellings_.try_emplace(source, name);
  return pinned ? pinned : served;
}

absl::StatusOr<Models::Candidate> Models::Open(const std::string& alias, const std::string& source,
                                               const fs::path& working_directory) {
  const fs::path folder = AbsolutePath(working_directory / source);
  if (source.empty()) return Invalid("name a folder or a model on the Hugging Face Hub.");
  EMBANK_RETURN_IF_ERROR(CheckUtf8(alias + folder.string()));
  if (IsPython(source))
    return OpenPython(alias.empty() ? source : alias, source, working_directory);
  if (IsFile(folder)) return Invalid("it is a file. Name the folder that holds it.");

  const bool is_folder = IsDirectory(folder) || !SplitRevision(source).IsValid() ||
                         store_.FindName(folder.string()).ok();
  std::string origin = is_folder ? folder.string() : source;
  const std::string name = alias.empty() ? origin : alias;
  // A name alone may be an alias that the store remembers.
  if (alias.empty()) origin = store_.FindName(name).value_or(NameRecord{.origin = origin}).origin;
  if (!IsPython(origin)) return IsFolder(origin) ? OpenFolder(name, origin) : OpenHub(name, origin);
  EMBANK_ASSIGN_OR_RETURN(Candidate remembered, OpenRemembered(name));
  if (const absl::StatusOr<ModelPtr> served = FindLatest(name); served.ok())
    remembered.python = (*served)->python;
  return remembered;
}

absl::Status Models::AddRemembered() {
  EMBANK_ASSIGN_OR_RETURN(const std::vector<std::string> names, store_.Names());
  for (const std::string& name : names)
    EMBANK_RETURN_IF_ERROR(Serve(OpenRemembered(name)).status());
  return absl::OkStatus();
}

absl::StatusOr<Models::Candidate> Models::OpenFolder(const std::string& name,
                                                     const fs::path& folder) const {
  // Only if nothing is there: whatever is there may be another model.
  std::error_code error;
  const bool is_gone = !IsDirectory(folder) || fs::is_empty(folder, error);
  if (is_gone && store_.FindName(name).value_or(NameRecord{}).origin == folder)
    return OpenRemembered(name);
  EMBANK_ASSIGN_OR_RETURN(const ModelSpec spec, InspectFolder(folder));
  return Candidate{
      .name = name,
      .latest = {.fingerprint = spec.description.fingerprint, .origin = folder, .source = folder},
      .description = spec.description};
}

absl::StatusOr<Models::Candidate> Models::OpenHub(const std::string& name,
                                                  const std::string& origin) const {
  const HubName hub_name = SplitRevision(origin);
  const auto source_of = [&hub_name](const HubModel& found) {
    return absl::StrCat(hub_name.repository, "@", found.commit);
  };
  const NameRecord last = store_.FindName(name).value_or(NameRecord{});
  const bool remembered = last.origin == origin;
  if (remembered) {
    // A running daemon keeps the commit that it has.
    if (FindLatest(name).ok()) return OpenRemembered(name);
    // A warm store needs no download, whether the cache has none of the files or only some.
    const absl::StatusOr<HubModel> cached = FindInHubCache(hub_name);
    if (!cached.ok() || (source_of(*cached) == last.source &&
                         cached->spec.description.fingerprint != last.fingerprint))
      return OpenRemembered(name);
  }
  const absl::StatusOr<HubModel> fetched = FetchFromHub(hub_name, observer_);
  if (fetched.ok()) {
    const ModelDescription& description = fetched->spec.description;
    return Candidate{.name = name,
                     .latest = {.fingerprint = description.fingerprint,
                                .origin = origin,
                                .source = source_of(*fetched)},
                     .description = description};
  }
  if (!remembered) return fetched.status();
  LogWarning("serving ", Quote(name), " as the store remembers it, because ",
             fetched.status().message());
  return OpenRemembered(name);
}

absl::StatusOr<Models::Candidate> Models::OpenPython(const std::string& name,
                                                     const std::string& origin,
                                                     const fs::path& working_directory) {
  EMBANK_ASSIGN_OR_RETURN(PythonSource python, ParsePythonSource(origin, working_directory));
  const absl::Time asked_at = absl::Now();
  const absl::MutexLock lock(describing_mutex_);
  // Whoever starts a daemon adds its models again at once, and so does each of a job's ranks.
  constexpr absl::Duration kJustNow = absl::Seconds(3);
  if (const auto known = described_.find(name);
      known != described_.end() && known->second.python == python &&
      known->second.latest.origin == origin && described_at_ > asked_at - kJustNow) {
    return known->second;
  }
  EMBANK_ASSIGN_OR_RETURN(const ModelDescription description,
                          DescribePythonModel(starter_, python));
  described_at_ = absl::Now();
  return described_[name] = {
             .name = name,
             .latest = {.fingerprint = description.fingerprint, .origin = origin, .source = origin},
             .description = description,
             .python = std::move(python)};
}

absl::StatusOr<Models::Candidate> Models::OpenRemembered(const std::string& name) const {
  EMBANK_ASSIGN_OR_RETURN(const NameRecord latest, store_.FindName(name));
  EMBANK_ASSIGN_OR_RETURN(const ModelRecord record, store_.FindModel(latest.fingerprint));
  return Candidate{.name = name, .latest = latest, .description = record.description};
}

absl::StatusOr<ModelPtr> Models::Serve(const absl::StatusOr<Candidate>& candidate) {
  EMBANK_RETURN_IF_ERROR(candidate.status());
  const auto& [name, latest, description, python] = *candidate;
  EMBANK_ASSIGN_OR_RETURN(
      ModelPtr model,
      MakeModel(
          {.name = name, .source = latest.source, .description = description, .python = python}));
  EMBANK_RETURN_IF_ERROR(store_.Remember(name, latest, description));
  const absl::MutexLock lock(mutex_);
  const ModelPtr before = std::exchange(by_name_[name], model);
  if (before != nullptr && before->description.fingerprint != description.fingerprint)
    LogInfo("model ", Quote(name), " now has the fingerprint ", description.fingerprint);
  return model;
}

absl::StatusOr<ModelPtr> Models::Find(std::string_view name) {
  const PinnedName pinned = SplitFingerprint(name);
  if (!pinned.fingerprint.empty()) return FindPinned(pinned);
  EMBANK_ASSIGN_OR_RETURN(ModelPtr model, FindLatest(pinned.name));
  if (!IsFolder(model->source)) return model;
  return Within(absl::StrCat("model ", Quote(model->name)),
                Serve(OpenFolder(model->name, model->source)));
}

absl::StatusOr<ModelPtr> Models::FindLatest(const std::string& name) const {
  const absl::ReaderMutexLock lock(mutex_);
  if (name.empty() && by_name_.size() == 1) return by_name_.begin()->second;
  auto found = by_name_.find(name);
  if (found == by_name_.end() && spellings_.contains(name))
    found = by_name_.find(spellings_.at(name));
  if (found != by_name_.end()) return found->second;
  const auto names = std::views::keys(by_name_);
  if (name.empty() && !names.empty()) {
    return absl::NotFoundError(absl::StrCat("this daemon serves several models (",
                                            absl::StrJoin(names.begin(), names.end(), ", "),
                                            "). Name one."));
  }
  return absl::NotFoundError(absl::StrCat(
      "this daemon serves no model ", Quote(name),
      " (it serves: ", names.empty() ? "none" : absl::StrJoin(names.begin(), names.end(), ", "),
      "). Start it with --model to serve another."));
}

absl::StatusOr<ModelPtr> Models::FindPinned(const PinnedName& pinned) const {
  absl::StatusOr<ModelPtr> latest = FindLatest(pinned.name);
  if (latest.ok() && (*latest)->description.fingerprint == pinned.fingerprint) return latest;
  if (ModelPtr served = FindServed(pinned.fingerprint)) return served;
  absl::StatusOr<ModelPtr> earlier =
      latest.ok() ? FindEarlier({.name = (*latest)->name, .fingerprint = pinned.fingerprint},
                                (*latest)->description.fingerprint)
                  : latest;
  const absl::ReaderMutexLock lock(mutex_);
  const auto tried = of_dry_runs_.find(pinned.fingerprint);
  return earlier.ok() || tried == of_dry_runs_.end() ? earlier : tried->second;
}

ModelPtr Models::FindServed(const std::string& fingerprint) const {
  const absl::ReaderMutexLock lock(mutex_);
  for (const auto& [name, model] : by_name_) {
    if (model->description.fingerprint == fingerprint) return model;
  }
  return nullptr;
}

absl::StatusOr<ModelPtr> Models::FindEarlier(const PinnedName& pinned,
                                             const std::string& fingerprint_now) const {
  const absl::StatusOr<ModelRecord> earlier = store_.FindModel(pinned.fingerprint);
  if (earlier.ok() && earlier->names.contains(pinned.name))
    return MakeModel({.name = pinned.name, .description = earlier->description});
  return absl::FailedPreconditionError(absl::StrCat("model ", Quote(pinned.name),
                                                    " has the fingerprint ", fingerprint_now,
                                                    ", not ", pinned.fingerprint, "."));
}

std::vector<std::string> Models::PinnedNames() const {
  const absl::ReaderMutexLock lock(mutex_);
  std::vector<std::string> names;
  names.reserve(by_name_.size());
  for (const auto& [name, model] : by_name_) names.push_back(model->PinnedName());
  return names;
}

absl::StatusOr<fs::path> Models::Locate(const ServedModel& model,
                                        const std::function<bool()>& wanted) const {
  if (model.source.empty()) return ModelHasChanged(model);
  if (IsPython(model.source)) {
    return absl::FailedPreconditionError(
        absl::StrCat("only what is stored can be served, because code that a store remembers is "
                     "never run. To compute more, start with --model ",
                     Quote(model.name + "=" + model.source), "."));
  }
  if (IsFolder(model.source)) {
    if (IsDirectory(model.source)) return model.source;
    return absl::NotFoundError(absl::StrCat("its folder ", model.source,
                                            " is gone, so only what is stored can be served."));
  }
  const HubName name = SplitRevision(model.source);
  absl::StatusOr<HubModel> found = FindInHubCache(name);
  if (!found.ok() || found->spec.description.fingerprint != model.description.fingerprint) {
    found = FetchFromHub(name, [&](std::string_view file, uint64_t done, uint64_t total) {
      return wanted() && observer_(file, done, total);
    });
  }
  EMBANK_RETURN_IF_ERROR(found.status());
  return found->folder;
}

absl::Status Models::ForgetUnlessServed(const std::string& fingerprint) {
  const absl::ReaderMutexLock lock(mutex_);
  for (const auto& [name, model] : by_name_) {
    if (model->description.fingerprint == fingerprint) return absl::OkStatus();
  }
  return store_.ForgetModel(fingerprint);
}

absl::StatusOr<int> CurrentRevision(const ModelDescription& model) {
  if (model.worker == kPythonWorker) return kPythonRevision;
  EMBANK_ASSIGN_OR_RETURN(const Architecture* architecture, FindArchitecture(model.architecture));
  return architecture->revision;
}

absl::Status ModelHasChanged(const ServedModel& model) {
  if (model.python) {
    return absl::FailedPreconditionError(
        "its factory now gives other weights than when it was added, so only what is stored can be "
        "served. Restart the daemon, or add the model again, to use the new ones. They must not be "
        "random.");
  }
  return absl::FailedPreconditionError(
      "its files have changed, or its name has been given to others, since this view was made, so "
      "only what is stored can be served. Make the view again to use the new files.");
}

}  // namespace embank
