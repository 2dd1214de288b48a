#include "server/core/models.h"

#include <algorithm>
#include <ranges>
#include <set>
#include <utility>

#include "absl/strings/str_join.h"
#include "base/status.h"
#include "base/system/log.h"
#include "base/text.h"
#include "model/inspect.h"
#include "model/spec/architectures.h"
#include "server/workers/device_check.h"

namespace embank {
namespace {

std::string Pin(std::string_view name, std::string_view fingerprint) {
  return absl::StrCat(name, "@", fingerprint);
}

// A job follows the changes of its own folder. Any other model is pinned.
std::string ViewName(const std::string& name, const NameRecord& record) {
  if (!IsFolderSource(record.source)) return Pin(name, record.fingerprint);
  return name == record.source ? name : name + "=" + record.source;
}

std::string ViewNameOf(const ServedModel& model) {
  return ViewName(model.name,
                  {.fingerprint = model.description.fingerprint, .source = model.source});
}

bool CanCompute(const ServedModel& model) {
  return IsPythonSource(model.source) ? model.python.has_value() : !model.source.empty();
}

bool WasNamed(const ModelRecord& record, const std::string& name) {
  return std::ranges::count(record.names, name, NameIn) > 0;
}

absl::StatusOr<ModelPtr> MakeModel(ServedModel model) {
  if (model.description.is_superseded) {
    return absl::FailedPreconditionError(
        absl::StrCat("an earlier embank misread the model ", Quote(model.PinnedName()),
                     ", so what it stored is no longer served. Name the model's folder or factory "
                     "again, without a fingerprint."));
  }
  EMBANK_ASSIGN_OR_RETURN(model.revision, CurrentRevision(model.description));
  return std::make_shared<const ServedModel>(std::move(model));
}

v1::ModelBinding BindingOf(const ServedModel& model, bool is_pinned) {
  v1::ModelBinding binding;
  binding.set_name(model.name);
  binding.set_fingerprint(model.description.fingerprint);
  binding.set_view_name(is_pinned ? model.PinnedName() : ViewNameOf(model));
  binding.set_source(model.source);
  if (model.python) binding.set_working_directory(model.python->directory.string());
  return binding;
}

}  // namespace

Models::Models(Store& store, WorkerStarter& starter, DownloadObserver observer)
    : store_(store), starter_(starter), opener_(store, starter, std::move(observer)) {}

absl::StatusOr<v1::ModelBinding> Models::Add(const std::string& argument,
                                             const fs::path& working_directory, bool is_dry_run,
                                             std::string_view device) {
  const auto [spelling, pin] = SplitFingerprint(argument);
  const auto [alias, source] = SplitAlias(spelling, working_directory);
  // A checkpoint names its encoder so. It needs nothing of the model that has the name now.
  if (const absl::StatusOr<NameRecord> last = store_.FindName(spelling);
      alias.empty() && last.ok() && !pin.empty() && pin != last->fingerprint && !is_dry_run) {
    Recall(argument);
    if (const ModelPtr earlier = FindServed({.name = spelling, .fingerprint = pin})) {
      EMBANK_RETURN_IF_ERROR(CheckDevice(device, starter_, earlier->description));
      ServeAsRemembered(spelling);
      return BindingOf(*earlier, /*is_pinned=*/true);
    }
  }
  const std::string context = absl::StrCat("model ", Quote(spelling));
  const absl::StatusOr<OpenedModel> opened = Within(
      context,
      opener_.Open(alias, source, working_directory, std::bind_front(&Models::IsServed, this)));
  DropSuperseded();
  EMBANK_RETURN_IF_ERROR(opened.status());
  const std::string& name = opened->name;
  const std::string& fingerprint = opened->description.fingerprint;

  ModelPtr pinned;
  if (!pin.empty() && pin != fingerprint) {
    pinned = FindServed({.name = name, .fingerprint = pin});
    if (pinned == nullptr) {
      EMBANK_ASSIGN_OR_RETURN(pinned, FindEarlier({.name = name, .fingerprint = pin}, fingerprint));
    }
  }
  const ModelDescription& description = pinned ? pinned->description : opened->description;
  if (is_dry_run) {
    EMBANK_ASSIGN_OR_RETURN(const ModelPtr model,
                            MakeModel({.name = name, .description = description}));
    const absl::MutexLock lock(mutex_);
    of_dry_runs_[description.fingerprint] = model;
    return BindingOf(*model, /*is_pinned=*/true);
  }
  EMBANK_RETURN_IF_ERROR(CheckDevice(device, starter_, description));
  EMBANK_ASSIGN_OR_RETURN(const ModelPtr served, Within(context, Serve(opened)));
  v1::ModelBinding binding = BindingOf(pinned ? *pinned : *served, !pin.empty());
  if (alias.empty() && name != source) {
    if (binding.name() == name) binding.set_spelling(source);
    const absl::MutexLock lock(mutex_);
    spellings_.try_emplace(source, name);
  }
  return binding;
}

absl::StatusOr<v1::ModelBinding> Models::AddAgain(const v1::ModelBinding& binding,
                                                  std::string_view device) {
  if (binding.view_name().empty()) {
    EMBANK_ASSIGN_OR_RETURN(const ModelPtr latest, FindLatest(binding.name()));
    EMBANK_RETURN_IF_ERROR(CheckDevice(device, starter_, latest->description));
    return BindingOf(*latest, /*is_pinned=*/false);
  }
  ServeAsRemembered(binding.name());
  // The job's folder may have changed since the binding was made.
  const absl::StatusOr<NameRecord> last = store_.FindName(binding.view_name());
  const bool follows_folder =
      IsFolderSource(binding.source()) && last.ok() && last->source == binding.source();
  ModelPtr model;
  if (const absl::StatusOr<ModelRecord> record =
          store_.FindModel(follows_folder ? last->fingerprint : binding.fingerprint());
      record.ok()) {
    ServedModel known{
        .name = binding.name(), .source = binding.source(), .description = record->description};
    if (!binding.working_directory().empty()) {
      EMBANK_ASSIGN_OR_RETURN(known.python,
                              ParsePythonSource(binding.source(), binding.working_directory()));
    }
    EMBANK_ASSIGN_OR_RETURN(model, MakeModel(std::move(known)));
  } else {
    EMBANK_ASSIGN_OR_RETURN(model,
                            Within(absl::StrCat("model ", Quote(binding.name())), Reopen(binding)));
  }
  const absl::MutexLock lock(mutex_);
  // A folder that is served already has had a later look than the binding's.
  if (!IsFolderSource(model->source) || !by_view_name_.contains(ViewNameOf(*model)))
    Bind(ViewNameOf(*model), model);
  if (!binding.spelling().empty()) spellings_.try_emplace(binding.spelling(), binding.name());
  return binding;
}

absl::StatusOr<ModelPtr> Models::Reopen(const v1::ModelBinding& binding) {
  const std::string& source = binding.source();
  if (source.empty() || (IsPythonSource(source) && binding.working_directory().empty()))
    return absl::NotFoundError("the store no longer has it.");
  EMBANK_ASSIGN_OR_RETURN(OpenedModel opened,
                          opener_.Open(binding.name(), source,
                                       IsPythonSource(source) ? binding.working_directory() : "/",
                                       std::bind_front(&Models::IsServed, this)));
  opened.found_through = NameRecord{};  // So it takes the name only if that is free.
  return Serve(opened);
}

absl::Status Models::AddRemembered() {
  EMBANK_ASSIGN_OR_RETURN(const std::vector<std::string> names, store_.Names());
  for (const std::string& name : names) {
    if (NameIn(name) != name) continue;
    const absl::StatusOr<OpenedModel> opened = opener_.OpenRemembered(name);
    if (opened.ok() ? opened->description.is_superseded : !absl::IsDataLoss(opened.status())) {
      LogWarning("not serving the model ", Quote(name), ": ",
                 opened.ok() ? "an earlier embank misread it" : opened.status().message());
    } else {
      EMBANK_RETURN_IF_ERROR(Serve(opened).status());
    }
  }
  return absl::OkStatus();
}

void Models::ServeAsRemembered(const std::string& name) {
  if (!IsServed(name)) Serve(opener_.OpenRemembered(name)).IgnoreError();
}

void Models::Recall(std::string_view name) {
  const PinnedName pinned = SplitFingerprint(name);
  if (pinned.fingerprint.empty()) return;
  if (const ModelPtr served = FindServed(pinned); served && !served->source.empty()) return;
  const absl::StatusOr<ModelRecord> record = store_.FindModel(pinned.fingerprint);
  if (!record.ok() || !WasNamed(*record, pinned.name)) return;
  for (const std::string& each : record->names) {
    const NameRecord named = store_.FindName(each).value_or(NameRecord{});
    if (named.fingerprint != pinned.fingerprint) continue;
    const absl::StatusOr<OpenedModel> opened = opener_.Describe(pinned.name, named);
    if (!opened.ok() || opened->record != named) continue;
    const absl::StatusOr<ModelPtr> model = MakeModel(
        {.name = pinned.name, .source = named.source, .description = opened->description});
    const absl::MutexLock lock(mutex_);
    if (model.ok()) Bind(Pin(named.source, pinned.fingerprint), *model);
  }
}

absl::StatusOr<ModelPtr> Models::Serve(const absl::StatusOr<OpenedModel>& opened) {
  EMBANK_RETURN_IF_ERROR(opened.status());
  const auto& [name, record, description, python, found_through, unused_heads, _] = *opened;
  EMBANK_ASSIGN_OR_RETURN(
      ModelPtr model,
      MakeModel(
          {.name = name, .source = record.source, .description = description, .python = python}));
  const std::string view_name = ViewNameOf(*model);

  const absl::MutexLock naming(naming_mutex_);
  const absl::StatusOr<NameRecord> last = store_.FindName(name);
  const bool takes_name = !found_through || !last.ok() || *last == *found_through;
  if (!takes_name && IsFolderSource(record.source) && last->source == record.source &&
      IsServed(name)) {
    return FindLatest(name);  // Another call has looked at the same folder meanwhile.
  }
  if (takes_name && last.ok() && last->source != record.source) {
    if (const absl::StatusOr<ModelRecord> earlier = store_.FindModel(last->fingerprint);
        earlier.ok()) {
      EMBANK_RETURN_IF_ERROR(store_.Remember(ViewName(name, *last), *last, earlier->description));
    }
  }
  // If only the description is new, a full disk must not stop the hits.
  if (const absl::Status kept = store_.Remember(takes_name ? name : view_name, record, description);
      !last.ok() || *last != record)
    EMBANK_RETURN_IF_ERROR(kept);
  if (takes_name && last.ok() && last->fingerprint != record.fingerprint)
    LogInfo("model ", Quote(name), " now has the fingerprint ", record.fingerprint);
  if (!unused_heads.empty() && FindServed({.fingerprint = record.fingerprint}) == nullptr) {
    LogInfo("model ", Quote(name),
            " has a task head that is not used: ", absl::StrJoin(unused_heads, ", "));
  }
  const absl::MutexLock lock(mutex_);
  if (takes_name) view_names_[name] = view_name;
  return Bind(view_name, std::move(model));
}

void Models::DropSuperseded() {
  const absl::MutexLock lock(mutex_);
  std::erase_if(by_view_name_, [this](const auto& bound) {
    const ModelDescription& model = bound.second->description;
    return model.revision == 0 &&
           store_.FindModel(model.fingerprint).value_or(ModelRecord{}).description.is_superseded;
  });
  std::erase_if(view_names_, [this](const auto& named) {
    mutex_.AssertHeld();
    return !by_view_name_.contains(named.second);
  });
}

ModelPtr Models::Bind(const std::string& view_name, ModelPtr model) {
  ModelPtr& bound = by_view_name_[view_name];
  if (bound == nullptr || CanCompute(*model) || !CanCompute(*bound)) bound = std::move(model);
  return bound;
}

absl::StatusOr<ModelPtr> Models::Find(std::string_view name) {
  const PinnedName pinned = SplitFingerprint(name);
  if (!pinned.fingerprint.empty()) return FindPinned(pinned);
  EMBANK_ASSIGN_OR_RETURN(ModelPtr model, FindLatest(pinned.name));
  if (!IsFolderSource(model->source) || IsGone(model->source)) return model;
  absl::StatusOr<OpenedModel> opened = opener_.OpenFolder(model->name, model->source);
  if (opened.ok()) {
    if (opened->description == model->description) return model;
    opened->found_through = opened->record;
    opened->found_through->fingerprint = model->description.fingerprint;
  }
  return Within(absl::StrCat("model ", Quote(model->name)), Serve(opened));
}

bool Models::IsServed(const std::string& name) const {
  const absl::ReaderMutexLock lock(mutex_);
  return view_names_.contains(name);
}

absl::StatusOr<ModelPtr> Models::FindLatest(const std::string& name) const {
  const absl::ReaderMutexLock lock(mutex_);
  auto found =
      name.empty() && view_names_.size() == 1 ? view_names_.begin() : view_names_.find(name);
  if (found == view_names_.end() && spellings_.contains(name))
    found = view_names_.find(spellings_.at(name));
  if (const auto bound = by_view_name_.find(found == view_names_.end() ? name : found->second);
      bound != by_view_name_.end())
    return bound->second;
  const auto names = std::views::keys(view_names_);
  if (name.empty() && !names.empty()) {
    return absl::NotFoundError(absl::StrCat("this daemon serves several models (",
                                            absl::StrJoin(names.begin(), names.end(), ", "),
                                            "). Name one."));
  }
  if (name.empty()) return absl::NotFoundError("this daemon serves no model. Start it with one.");
  return absl::NotFoundError(absl::StrCat(
      "this daemon serves no model ", Quote(name),
      " (it serves: ", names.empty() ? "none" : absl::StrJoin(names.begin(), names.end(), ", "),
      "). Start it with --model to serve another."));
}

absl::StatusOr<ModelPtr> Models::FindPinned(const PinnedName& pinned) const {
  absl::StatusOr<ModelPtr> latest = FindLatest(pinned.name);
  const PinnedName wanted{.name = latest.ok() ? (*latest)->name : pinned.name,
                          .fingerprint = pinned.fingerprint};
  if (ModelPtr served = FindServed(wanted)) return served;
  absl::StatusOr<ModelPtr> earlier =
      latest.ok() ? FindEarlier(wanted, (*latest)->description.fingerprint) : latest;
  const absl::ReaderMutexLock lock(mutex_);
  const auto tried = of_dry_runs_.find(pinned.fingerprint);
  return earlier.ok() || tried == of_dry_runs_.end() ? earlier : tried->second;
}

ModelPtr Models::FindServed(const PinnedName& pinned) const {
  const auto rank = [&pinned](const ServedModel& model) {
    return std::pair(CanCompute(model), model.name == pinned.name);
  };
  const absl::ReaderMutexLock lock(mutex_);
  ModelPtr best;
  for (const ModelPtr& model : std::views::values(by_view_name_)) {
    if (model->description.fingerprint == pinned.fingerprint &&
        (best == nullptr || rank(*model) > rank(*best)))
      best = model;
  }
  return best;
}

absl::StatusOr<ModelPtr> Models::FindEarlier(const PinnedName& pinned,
                                             const std::string& fingerprint_now) const {
  const absl::StatusOr<ModelRecord> earlier = store_.FindModel(pinned.fingerprint);
  if (earlier.ok() && WasNamed(*earlier, pinned.name))
    return MakeModel({.name = pinned.name, .description = earlier->description});
  return absl::FailedPreconditionError(absl::StrCat("model ", Quote(pinned.name),
                                                    " has the fingerprint ", fingerprint_now,
                                                    ", not ", pinned.fingerprint, "."));
}

std::vector<std::string> Models::PinnedNames() const {
  const absl::ReaderMutexLock lock(mutex_);
  std::vector<std::string> names;
  names.reserve(view_names_.size());
  for (const std::string& view_name : std::views::values(view_names_))
    names.push_back(by_view_name_.at(view_name)->PinnedName());
  return names;
}

std::optional<fs::path> Models::FindIntactCopy(const ServedModel& model) const {
  const std::string& fingerprint = model.description.fingerprint;
  std::set<std::string> folders;
  {
    const absl::ReaderMutexLock lock(mutex_);
    for (const ModelPtr& each : std::views::values(by_view_name_)) {
      if (each->description.fingerprint == fingerprint && IsFolderSource(each->source))
        folders.insert(each->source);
    }
  }
  if (folders == std::set{model.source}) return std::nullopt;  // The worker checks what it loads.
  for (const std::string& folder : folders) {
    const absl::StatusOr<ModelSpec> spec = InspectFolder(folder);
    if (spec.ok() && spec->description.fingerprint == fingerprint) return folder;
  }
  return std::nullopt;
}

absl::StatusOr<fs::path> Models::Locate(const ServedModel& model,
                                        const std::function<bool()>& wanted) const {
  if (std::optional<fs::path> copy = FindIntactCopy(model)) return *std::move(copy);
  if (model.source.empty()) return ModelHasChanged(model);
  if (IsPythonSource(model.source)) {
    return absl::FailedPreconditionError(
        absl::StrCat("only what is stored can be served, because code that a store remembers is "
                     "never run. To compute more, start with --model ",
                     Quote(model.name + "=" + model.source), "."));
  }
  if (IsFolderSource(model.source)) {
    if (IsDirectory(model.source)) return model.source;
    return absl::NotFoundError(absl::StrCat("its folder ", model.source,
                                            " is gone, so only what is stored can be served."));
  }
  return opener_.Download(SplitRevision(model.source), model.description.fingerprint, wanted);
}

absl::Status Models::ForgetUnlessServed(const std::string& fingerprint) {
  const absl::MutexLock naming(naming_mutex_);
  if (FindServed({.fingerprint = fingerprint}) != nullptr) return absl::OkStatus();
  return store_.ForgetModel(fingerprint);
}

absl::StatusOr<int> CurrentRevision(const ModelDescription& model) {
  if (model.worker == kPythonWorker) return kPythonRevision;
  EMBANK_ASSIGN_OR_RETURN(const Architecture* architecture, FindArchitecture(model.architecture));
  return std::max(architecture->revision, model.revision);
}

absl::Status ModelHasChanged(const ServedModel& model) {
  if (model.python) {
    return absl::FailedPreconditionError(
        "its factory now gives other weights than when it was added, so only what is stored can be "
        "served. To use the new ones, name the factory again, to `launch` or with --model. They "
        "must not be random.");
  }
  return absl::FailedPreconditionError(
      "its files have changed, or its name has been given to others, since this view was made, so "
      "only what is stored can be served. Make the view again to use the new files.");
}

}  // namespace embank
