#include "model/hub/hub.h"

#include <optional>

#include "absl/strings/ascii.h"
#include "base/status.h"
#include "base/system/log.h"
#include "model/hub/cache.h"
#include "model/hub/client.h"
#include "model/hub/download.h"
#include "model/hub/snapshot.h"
#include "model/inspect.h"
#include "model/spec/config.h"

namespace embank {
namespace {

bool IsOffline() {
  const std::string value = absl::AsciiStrToLower(
      GetEnv("HF_HUB_OFFLINE").value_or(GetEnv("TRANSFORMERS_OFFLINE").value_or("")));
  return value == "1" || value == "true" || value == "yes" || value == "on";
}

// One commit of a repository, downloaded into the cache as its files are asked for.
class HubSource final : public FileSource {
 public:
  HubSource(HubClient& client, const HubCache& cache, const HubListing& listing,
            const DownloadObserver& observer)
      : client_(client), cache_(cache), listing_(listing), observer_(observer) {}

  std::string Name() const override { return cache_.repository(); }

  // The worker reads the snapshot as a folder, so a file that was put there counts too.
  bool Has(const std::string& name) override {
    return listing_.files.contains(name) || IsFile(cache_.Snapshot(listing_.commit) / name);
  }

  absl::StatusOr<fs::path> Fetch(const std::string& name) override {
    fs::path path = cache_.Snapshot(listing_.commit) / name;
    if (IsFile(path)) return path;
    EMBANK_RETURN_IF_ERROR(Within(absl::StrCat("cannot download ", name),
                                  DownloadToCache(client_, cache_, listing_, name, observer_)));
    return path;
  }

 private:
  HubClient& client_;
  const HubCache& cache_;
  const HubListing& listing_;
  const DownloadObserver& observer_;
};

// For a Hub that gave no listing, for the reason `failure`.
absl::StatusOr<std::string> FallBack(const HubName& name, const std::string& endpoint,
                                     const absl::Status& failure,
                                     absl::StatusOr<std::string> cached) {
  const bool has_answered = absl::IsNotFound(failure) || absl::IsFailedPrecondition(failure);
  const std::string reason = has_answered
                                 ? std::string(failure.message())
                                 : absl::StrCat(endpoint, " can't be asked: ", failure.message());
  if (cached.ok()) LogWarning("using the cached ", name.repository, ", because ", reason);
  if (!absl::IsNotFound(cached.status())) return cached;
  return absl::Status(
      has_answered ? failure.code() : absl::StatusCode::kFailedPrecondition,
      absl::StrCat("it is not a folder, and ", reason, reason.ends_with('.') ? "" : ".", " Also, ",
                   cached.status().message()));
}

absl::StatusOr<HubModel> Inspect(const HubName& name, const DownloadObserver* downloads) {
  HubModel model;
  const auto read = [&](FileSource& files) -> absl::Status {
    EMBANK_ASSIGN_OR_RETURN(model.spec, InspectModel(files, name.subfolder, downloads));
    return absl::OkStatus();
  };
  EMBANK_ASSIGN_OR_RETURN(model.commit, downloads == nullptr ? ReadFromHubCache(name, read)
                                                             : ReadFromHub(name, *downloads, read));
  model.folder = CachedFolder(name, model.commit);
  return model;
}

}  // namespace

absl::StatusOr<std::string> ReadFromHubCache(const HubName& name, RepositoryReader read) {
  const HubCache cache(name.repository);
  const std::optional<std::string> commit = cache.FindCommit(name.revision);
  if (!commit || !IsDirectory(cache.Snapshot(*commit)))
    return absl::NotFoundError("it is not in the Hugging Face cache.");
  CachedSnapshot snapshot(cache, *commit);
  const absl::Status status = read(snapshot);
  // A refusal of the files that are there stands, whatever else is missing.
  if (status.ok() || absl::IsNotFound(status)) EMBANK_RETURN_IF_ERROR(snapshot.CheckWhole());
  EMBANK_RETURN_IF_ERROR(status);
  return *commit;
}

absl::StatusOr<std::string> ReadFromHub(const HubName& name, const DownloadObserver& observer,
                                        RepositoryReader read) {
  if (IsOffline()) {
    absl::StatusOr<std::string> cached = ReadFromHubCache(name, read);
    if (!absl::IsNotFound(cached.status())) return cached;
    return Within("it is not a folder, and HF_HUB_OFFLINE is set", cached.status());
  }
  const DownloadObserver observe = [&observer](std::string_view file, uint64_t done,
                                               uint64_t total) {
    return !observer || observer(file, done, total);
  };
  HubClient client(name, [&observe] { return observe("", 0, 0); });
  const absl::StatusOr<HubListing> listing =
      client.List(/*can_do_without=*/[&] { return ReadFromHubCache(name, read).ok(); });
  if (absl::IsCancelled(listing.status())) return listing.status();
  if (!listing.ok())
    return FallBack(name, client.endpoint(), listing.status(), ReadFromHubCache(name, read));

  // A cache that is shared read-only still serves, so its errors are ignored.
  const HubCache cache(name.repository);
  cache.KeepListing(*listing).IgnoreError();
  HubSource source(client, cache, *listing, observe);
  EMBANK_RETURN_IF_ERROR(read(source));
  cache.SetCommit(name.revision, listing->commit).IgnoreError();
  return listing->commit;
}

absl::StatusOr<HubModel> FindInHubCache(const HubName& name) { return Inspect(name, nullptr); }

absl::StatusOr<HubModel> FetchFromHub(const HubName& name, const DownloadObserver& observer) {
  return Inspect(name, &observer);
}

fs::path CachedFolder(const HubName& name, const std::string& commit) {
  const fs::path snapshot = HubCache(name.repository).Snapshot(commit);
  return name.subfolder.empty() ? snapshot : snapshot / name.subfolder;
}

bool HasCachedFiles(const HubName& name) {
  const HubCache cache(name.repository);
  const std::optional<std::string> commit = cache.FindCommit(name.revision);
  return commit && IsDirectory(cache.Snapshot(*commit));
}

}  // namespace embank
