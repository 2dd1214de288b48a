#include "model/hub/cache.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "absl/time/clock.h"
#include "base/json.h"
#include "base/status.h"
#include "base/text.h"
#include "model/hub/partial_file.h"

namespace embank {
namespace {

// huggingface_hub's listings need each file's size and hash. One that lacks them goes beside those.
constexpr const char* kSharedListing = ".json";
constexpr const char* kNamesOnlyListing = ".embank.json";
constexpr int kListingFormat = 1;

std::optional<fs::path> PathFromEnv(const char* name) {
  const std::optional<std::string> path = GetEnv(name);
  if (!path) return std::nullopt;
  return AbsolutePath(path->starts_with("~/") ? GetEnv("HOME").value_or("") + path->substr(1)
                                              : *path);
}

fs::path HubHome() { return PathFromEnv("HF_HOME").value_or(UserCacheDirectory() / "huggingface"); }

std::string ReadLine(const fs::path& path) {
  return std::string(absl::StripAsciiWhitespace(ReadFile(path, 1 << 16).value_or("")));
}

}  // namespace

HubCache::HubCache(const std::string& repository)
    : repository_(repository),
      root_(PathFromEnv("HF_HUB_CACHE")
                .value_or(PathFromEnv("HUGGINGFACE_HUB_CACHE").value_or(HubHome() / "hub"))),
      folder_("models--" + absl::StrReplaceAll(repository, {{"/", "--"}})) {}

std::optional<std::string> HubCache::FindCommit(const std::string& revision) const {
  if (IsLowerHex(revision, 40)) return revision;
  std::string commit = ReadLine(root_ / folder_ / "refs" / revision);
  if (!IsLowerHex(commit, 40)) return std::nullopt;
  return commit;
}

absl::Status HubCache::SetCommit(const std::string& revision, const std::string& commit) const {
  if (FindCommit(revision) == commit) return absl::OkStatus();
  const fs::path ref = root_ / folder_ / "refs" / revision;
  EMBANK_RETURN_IF_ERROR(CreateDirectories(ref.parent_path()));
  return ReplaceFile(ref, commit);
}

std::optional<std::set<std::string>> HubCache::FindListing(const std::string& commit) const {
  for (const char* suffix : {kSharedListing, kNamesOnlyListing}) {
    absl::StatusOr<nlohmann::json> tree = ReadJson(root_ / folder_ / "trees" / (commit + suffix));
    if (!tree.ok() || !tree->is_object() || (*tree)["format_version"] != kListingFormat ||
        !(*tree)["files"].is_object()) {
      continue;
    }
    std::set<std::string> names;
    for (const auto& file : (*tree)["files"].items()) names.insert(file.key());
    return names;
  }
  return std::nullopt;
}

absl::Status HubCache::KeepListing(const HubListing& listing) const {
  if (FindListing(listing.commit)) return absl::OkStatus();
  const char* suffix = kSharedListing;
  nlohmann::json files = nlohmann::json::object();
  for (const auto& [name, file] : listing.files) {
    if (file.git_id.empty()) suffix = kNamesOnlyListing;
    files[name] = {{"size", file.bytes}, {"blob_id", file.git_id}};
    if (!file.lfs_sha256.empty())
      files[name].update({{"lfs_sha256", file.lfs_sha256}, {"lfs_size", file.bytes}});
  }
  // `hf cache ls` calls a repository without this folder corrupted.
  EMBANK_RETURN_IF_ERROR(CreateDirectories(root_ / folder_ / "snapshots"));
  EMBANK_RETURN_IF_ERROR(CreateDirectories(root_ / folder_ / "trees"));
  const nlohmann::json tree = {{"format_version", kListingFormat}, {"files", std::move(files)}};
  return ReplaceFile(root_ / folder_ / "trees" / (listing.commit + suffix), tree.dump(1));
}

bool HubCache::IsMarkedAbsent(const std::string& commit, const std::string& name) const {
  return IsFile(root_ / folder_ / ".no_exist" / commit / name);
}

absl::StatusOr<Fd> HubCache::LockBlob(const std::string& id,
                                      const std::function<bool()>& wanted) const {
  const fs::path locks = root_ / ".locks" / folder_;
  EMBANK_RETURN_IF_ERROR(CreateDirectories(locks));
  EMBANK_RETURN_IF_ERROR(CreateDirectories(Blob(id).parent_path()));
  EMBANK_ASSIGN_OR_RETURN(Fd lock, OpenFile(locks / (id + ".lock"), O_RDWR | O_CREAT));
  // Any other error means that the file system has no locks.
  while (flock(lock.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    if (!wanted()) return absl::CancelledError("cancelled");
    absl::SleepFor(absl::Milliseconds(50));
  }
  return lock;
}

absl::Status HubCache::Link(const std::string& commit, const std::string& name,
                            const std::string& id) const {
  const fs::path link = Snapshot(commit) / name;
  if (IsFile(link)) return absl::OkStatus();
  EMBANK_RETURN_IF_ERROR(CreateDirectories(link.parent_path()));
  // Through a rename, so that nobody finds the file gone or half copied.
  const fs::path temporary = PartialFile::NewPath(Blob(id + "-link"));
  std::error_code error;
  fs::create_symlink(Blob(id).lexically_relative(link.parent_path()), temporary, error);
  if (error) fs::copy_file(Blob(id), temporary, error);  // Not every file system has links.
  if (!error) fs::rename(temporary, link, error);
  if (!error) return absl::OkStatus();
  unlink(temporary.c_str());
  return absl::ErrnoToStatus(error.value(), absl::StrCat("cannot write ", link.string()));
}

HubToken FindHubToken() {
  for (const char* variable : {"HF_TOKEN", "HUGGING_FACE_HUB_TOKEN"}) {
    if (const auto token = GetEnv(variable))
      return {.secret = std::string(absl::StripAsciiWhitespace(*token)), .origin = variable};
  }
  const fs::path file = PathFromEnv("HF_TOKEN_PATH").value_or(HubHome() / "token");
  return {.secret = ReadLine(file), .origin = file};
}

}  // namespace embank
