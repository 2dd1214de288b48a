#include "model/hub.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <set>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "absl/time/clock.h"
#include "base/json.h"
#include "base/log.h"
#include "base/sha256.h"
#include "base/status.h"
#include "base/text.h"
#include "model/config.h"
#include "model/fingerprint.h"
#include "model/http.h"
#include "model/hub_cache.h"
#include "model/inspect.h"

namespace embank {
namespace {

constexpr const char* kModules = "modules.json";

bool IsOffline() {
  const std::string value = absl::AsciiStrToLower(
      GetEnv("HF_HUB_OFFLINE").value_or(GetEnv("TRANSFORMERS_OFFLINE").value_or("")));
  return value == "1" || value == "true" || value == "yes" || value == "on";
}

std::string Endpoint() {
  return std::string(
      absl::StripSuffix(GetEnv("HF_ENDPOINT").value_or("https://huggingface.co"), "/"));
}

int Seconds(const char* variable, int fallback) {
  int seconds = 0;
  return absl::SimpleAtoi(GetEnv(variable).value_or(""), &seconds) ? std::clamp(seconds, 1, 3600)
                                                                   : fallback;
}

struct Listing {
  std::string commit;
  std::set<std::string> files;
};

absl::StatusOr<nlohmann::json> GetJson(const std::string& url) {
  std::string body;
  EMBANK_RETURN_IF_ERROR(HttpGet({.url = url,
                                  .bearer_token = HubToken(),
                                  .stall_seconds = Seconds("HF_HUB_ETAG_TIMEOUT", 10),
                                  .on_body = [&body](std::string_view piece) {
                                    body.append(piece);
                                    return body.size() < (size_t{64} << 20)
                                               ? absl::OkStatus()
                                               : Invalid("the reply is too long");
                                  }}));
  return ParseJson(body);
}

absl::StatusOr<Listing> ListRevision(const HubName& name) {
  EMBANK_ASSIGN_OR_RETURN(const nlohmann::json reply,
                          GetJson(absl::StrCat(Endpoint(), "/api/models/", name.repository,
                                               "/revision/", UrlEscape(name.revision))));
  Listing listing;
  try {
    listing.commit = reply.at("sha");
    for (const nlohmann::json& file : reply.at("siblings"))
      listing.files.insert(file.at("rfilename").get<std::string>());
  } catch (const nlohmann::json::exception&) {
    listing.commit.clear();
  }
  if (!IsLowerHex(listing.commit, 40)) return absl::UnknownError("its reply is not a Hub's");
  return listing;
}

// One commit of a repository, downloaded into the cache as its files are asked for.
class HubSource final : public FileSource {
 public:
  HubSource(std::string repository, Listing listing, const DownloadObserver& observer)
      : repository_(std::move(repository)),
        listing_(std::move(listing)),
        cache_(repository_),
        observer_(observer) {}

  bool Has(const std::string& name) override {
    if (listing_.files.contains(name)) return true;
    if (name == kModules) cache_.MarkAbsent(listing_.commit, name).IgnoreError();
    return false;
  }

  absl::StatusOr<fs::path> Fetch(const std::string& name) override {
    fs::path path = cache_.Snapshot(listing_.commit) / name;
    if (IsFile(path)) return path;
    EMBANK_RETURN_IF_ERROR(Within(absl::StrCat("cannot download ", name), Download(name)));
    return path;
  }

 private:
  absl::Status Download(const std::string& name) {
    HttpRequest request{
        .url = absl::StrCat(Endpoint(), "/", repository_, "/resolve/", listing_.commit, "/",
                            absl::StrReplaceAll(UrlEscape(name), {{"%2F", "/"}})),
        .bearer_token = HubToken(),
        .stall_seconds = Seconds("HF_HUB_DOWNLOAD_TIMEOUT", 30)};
    EMBANK_ASSIGN_OR_RETURN(const Blob blob, Describe(request));
    EMBANK_ASSIGN_OR_RETURN(const Fd lock, cache_.LockBlob(blob.id));
    if (!IsFile(cache_.Blob(blob.id)))
      EMBANK_RETURN_IF_ERROR(DownloadBlob(std::move(request), name, blob));
    return cache_.Link(listing_.commit, name, blob.id);
  }

  struct Blob {
    std::string id;  // The SHA-256 of the contents if it has 64 digits, or else only a name.
    uint64_t bytes = 0;
  };

  static absl::StatusOr<Blob> Describe(const HttpRequest& request) {
    EMBANK_ASSIGN_OR_RETURN(HttpHeaders headers, HttpHead(request));
    const auto header = [&headers](const char* linked, const char* plain) {
      return headers.contains(linked) ? headers[linked] : headers[plain];
    };
    Blob blob{.id = absl::StrReplaceAll(header("x-linked-etag", "etag"), {{"W/", ""}, {"\"", ""}})};
    if (blob.id.empty() ||
        !absl::SimpleAtoi(header("x-linked-size", "content-length"), &blob.bytes)) {
      return absl::UnknownError("the server did not give its ETag and size");
    }
    // The Hub's ETags are hashes. A mirror's may be any text, and may recur at another URL.
    if (!IsLowerHex(blob.id, 40) && !IsLowerHex(blob.id, 64))
      blob.id = Hex(Sha256().Add(request.url).Add(blob.id).Finish()).substr(0, 40);
    return blob;
  }

  absl::Status DownloadBlob(HttpRequest request, const std::string& name, const Blob& blob) {
    const fs::path partial = cache_.Blob(blob.id + ".incomplete");
    EMBANK_ASSIGN_OR_RETURN(const Fd file, OpenFile(partial, O_WRONLY | O_CREAT | O_APPEND));
    auto done = static_cast<uint64_t>(lseek(file.get(), 0, SEEK_END));
    request.on_body = [&](std::string_view piece) {
      if (done + piece.size() > blob.bytes)
        return absl::DataLossError("it is longer than announced");
      EMBANK_RETURN_IF_ERROR(WriteAll(file.get(), piece));
      done += piece.size();
      return !observer_ || observer_(name, done, blob.bytes) ? absl::OkStatus()
                                                             : absl::CancelledError("cancelled");
    };
    constexpr int kFruitlessTries = 3;
    for (int fruitless = 0; done < blob.bytes;) {
      request.skip_bytes = done;
      absl::Status status = HttpGet(request);
      if (status.ok() && done < blob.bytes) status = absl::UnavailableError("it was cut short");
      if (status.ok()) break;
      if (done == request.skip_bytes) ++fruitless;
      if (!absl::IsUnavailable(status) || fruitless == kFruitlessTries) return status;
      absl::SleepFor(absl::Milliseconds(300) * fruitless);
    }
    if (done != blob.bytes ||
        (blob.id.size() == 64 && FileDigest(partial).value_or("") != blob.id)) {
      unlink(partial.c_str());
      return absl::DataLossError("what arrived does not match its hash. Try again.");
    }
    if (fdatasync(file.get()) != 0 || rename(partial.c_str(), cache_.Blob(blob.id).c_str()) != 0) {
      return ErrnoError(partial.string());
    }
    return absl::OkStatus();
  }

  const std::string repository_;
  const Listing listing_;
  const HubCache cache_;
  const DownloadObserver& observer_;
};

// transformers downloads only its own part of a sentence-transformers model.
absl::StatusOr<HubModel> TrustCache(const HubName& name) {
  EMBANK_ASSIGN_OR_RETURN(HubModel cached, FindInHubCache(name));
  if (!IsFile(cached.folder / kModules) &&
      !HubCache(name.repository).IsKnownAbsent(cached.commit, kModules)) {
    LogWarning("the cached ", name.repository, " has no ", kModules,
               ", so it is taken for a plain encoder. If it is a sentence-transformers model, run "
               "this once online.");
  }
  return cached;
}

absl::Status ExplainListingError(const HubName& name, const absl::Status& status) {
  if (absl::IsNotFound(status) || absl::IsPermissionDenied(status)) {
    return absl::NotFoundError(
        absl::StrCat("it is not a folder, and ", Endpoint(), " has no such model",
                     name.revision == "main" ? "" : " or revision", " (", status.message(),
                     "). Check the name; a private or gated model needs HF_TOKEN."));
  }
  return absl::FailedPreconditionError(
      absl::StrCat("it is not a folder, it is not in the Hugging Face cache, and ", Endpoint(),
                   " can't be asked: ", status.message()));
}

}  // namespace

absl::StatusOr<HubModel> FindInHubCache(const HubName& name) {
  const HubCache cache(name.repository);
  const std::optional<std::string> commit = cache.FindCommit(name.revision);
  if (!commit || !IsDirectory(cache.Snapshot(*commit)))
    return absl::NotFoundError("it is not in the Hugging Face cache.");
  EMBANK_ASSIGN_OR_RETURN(ModelSpec spec, InspectFolder(cache.Snapshot(*commit)));
  return HubModel{.commit = *commit, .folder = cache.Snapshot(*commit), .spec = std::move(spec)};
}

absl::StatusOr<HubModel> FetchFromHub(const HubName& name, const DownloadObserver& observer) {
  if (IsOffline()) {
    return Within("it is not a folder, and HF_HUB_OFFLINE is set", TrustCache(name));
  }
  absl::StatusOr<Listing> listing = ListRevision(name);
  if (!listing.ok()) {
    absl::StatusOr<HubModel> cached = TrustCache(name);
    if (!cached.ok()) return ExplainListingError(name, listing.status());
    LogWarning("using the cached ", name.repository, ", because ", Endpoint(),
               " can't be asked: ", listing.status().message());
    return cached;
  }
  const std::string commit = listing->commit;
  HubSource source(name.repository, *std::move(listing), observer);
  EMBANK_ASSIGN_OR_RETURN(ModelSpec spec, InspectModel(source));
  const HubCache cache(name.repository);
  // A cache that is shared read-only still serves.
  cache.SetCommit(name.revision, commit).IgnoreError();
  return HubModel{.commit = commit, .folder = cache.Snapshot(commit), .spec = std::move(spec)};
}

}  // namespace embank
