#include "model/fingerprint.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <map>
#include <optional>

#include "absl/base/no_destructor.h"
#include "absl/strings/strip.h"
#include "absl/synchronization/mutex.h"
#include "absl/time/clock.h"
#include "absl/time/time.h"
#include "base/hash.h"
#include "base/status.h"
#include "base/text.h"

namespace embank {
namespace {

std::string Stamp(const struct stat& file) {
  return absl::StrCat(file.st_size, " ", file.st_mtim.tv_sec, ".", file.st_mtim.tv_nsec, " ",
                      file.st_ctim.tv_sec, ".", file.st_ctim.tv_nsec, " ");
}

// One note for each inode: on disk, and in memory in case the cache folder is read-only.
class DigestNotes {
 public:
  std::optional<std::string> Find(const struct stat& file) {
    const absl::MutexLock lock(mutex_);
    std::string& note = notes_[PathFor(file)];
    if (!note.starts_with(Stamp(file))) note = ReadFile(PathFor(file), 1024).value_or("");
    std::string_view digest = note;
    if (!absl::ConsumePrefix(&digest, Stamp(file)) || !IsLowerHex(digest, 64)) return std::nullopt;
    return std::string(digest);
  }

  void Keep(const struct stat& file, const std::string& digest) {
    const fs::path path = PathFor(file);
    if (CreateDirectories(path.parent_path()).ok())
      ReplaceFile(path, Stamp(file) + digest).IgnoreError();
    const absl::MutexLock lock(mutex_);
    notes_[path] = Stamp(file) + digest;
  }

 private:
  static fs::path PathFor(const struct stat& file) {
    return UserCacheDirectory() / "embank" / "digests" /
           absl::StrCat(file.st_dev, "-", file.st_ino);
  }

  absl::Mutex mutex_;
  std::map<fs::path, std::string> notes_ ABSL_GUARDED_BY(mutex_);
};

absl::StatusOr<std::string> HashContents(int fd) {
  Sha256 hasher;
  std::vector<char> buffer(1 << 18);
  while (true) {
    EMBANK_ASSIGN_OR_RETURN(const size_t count, ReadSome(fd, buffer));
    if (count == 0) return Hex(hasher.Finish());
    hasher.Add({buffer.data(), count});
  }
}

}  // namespace

absl::StatusOr<std::string> FileDigest(const fs::path& path) {
  EMBANK_ASSIGN_OR_RETURN(const Fd fd, OpenFile(path, O_RDONLY));
  struct stat before{};
  if (fstat(fd.get(), &before) != 0) return ErrnoError(path.string());

  // Where timestamps are coarse, a file that has just changed could change again unnoticed.
  const bool cacheable = before.st_size >= (1 << 20) &&
                         absl::Now() - absl::TimeFromTimespec(before.st_ctim) > absl::Seconds(2);
  static absl::NoDestructor<DigestNotes> notes;
  if (std::optional<std::string> digest = cacheable ? notes->Find(before) : std::nullopt)
    return *digest;

  EMBANK_ASSIGN_OR_RETURN(std::string digest, Within(path.string(), HashContents(fd.get())));
  struct stat after{};
  if (fstat(fd.get(), &after) != 0 || after.st_size != before.st_size ||
      absl::TimeFromTimespec(after.st_mtim) != absl::TimeFromTimespec(before.st_mtim)) {
    return absl::FailedPreconditionError(
        absl::StrCat(path.string(), " changed while it was read."));
  }
  if (cacheable) notes->Keep(before, digest);
  return digest;
}

absl::StatusOr<std::string> Fingerprint(std::vector<ModelFile> files) {
  std::ranges::sort(files, {}, &ModelFile::role);
  std::string manifest = "embank-model 1\n";
  for (const ModelFile& file : files) {
    if (file.path.empty()) {
      absl::StrAppend(&manifest, file.role, "\n");
      continue;
    }
    EMBANK_ASSIGN_OR_RETURN(const std::string digest, FileDigest(file.path));
    absl::StrAppend(&manifest, file.role, " ", digest, "\n");
  }
  return Hex(Sha256().Add(manifest).Finish());
}

}  // namespace embank
