#include "model/hub_cache.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <system_error>

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "base/status.h"
#include "base/text.h"

namespace embank {
namespace {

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
    : root_(PathFromEnv("HF_HUB_CACHE")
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

bool HubCache::IsKnownAbsent(const std::string& commit, const std::string& name) const {
  return IsFile(root_ / folder_ / ".no_exist" / commit / name);
}

absl::Status HubCache::MarkAbsent(const std::string& commit, const std::string& name) const {
  const fs::path marker = root_ / folder_ / ".no_exist" / commit / name;
  EMBANK_RETURN_IF_ERROR(CreateDirectories(marker.parent_path()));
  return OpenFile(marker, O_WRONLY | O_CREAT).status();
}

absl::StatusOr<Fd> HubCache::LockBlob(const std::string& id) const {
  const fs::path locks = root_ / ".locks" / folder_;
  EMBANK_RETURN_IF_ERROR(CreateDirectories(locks));
  EMBANK_RETURN_IF_ERROR(CreateDirectories(Blob(id).parent_path()));
  EMBANK_ASSIGN_OR_RETURN(Fd lock, OpenFile(locks / (id + ".lock"), O_RDWR | O_CREAT));
  if (TEMP_FAILURE_RETRY(flock(lock.get(), LOCK_EX)) != 0)
    return ErrnoError("cannot lock the Hugging Face cache");
  return lock;
}

absl::Status HubCache::Link(const std::string& commit, const std::string& name,
                            const std::string& id) const {
  const fs::path link = Snapshot(commit) / name;
  if (IsFile(link)) return absl::OkStatus();
  EMBANK_RETURN_IF_ERROR(CreateDirectories(link.parent_path()));
  std::error_code error;
  fs::remove(link, error);
  fs::create_symlink(Blob(id).lexically_relative(link.parent_path()), link, error);
  if (error) fs::copy_file(Blob(id), link, error);  // Not every file system has links.
  if (!error) return absl::OkStatus();
  return absl::ErrnoToStatus(error.value(), absl::StrCat("cannot write ", link.string()));
}

std::string HubToken() {
  for (const char* variable : {"HF_TOKEN", "HUGGING_FACE_HUB_TOKEN"}) {
    if (const auto token = GetEnv(variable)) return std::string(absl::StripAsciiWhitespace(*token));
  }
  return ReadLine(PathFromEnv("HF_TOKEN_PATH").value_or(HubHome() / "token"));
}

}  // namespace embank
