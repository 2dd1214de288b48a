#include "model/fingerprint.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>

#include "absl/strings/strip.h"
#include "absl/time/clock.h"
#include "absl/time/time.h"
#include "base/sha256.h"
#include "base/status.h"
#include "base/text.h"

namespace embank {
namespace {

std::string Stamp(const struct stat& file) {
  return absl::StrCat(file.st_size, " ", file.st_mtim.tv_sec, ".", file.st_mtim.tv_nsec, " ",
                      file.st_ctim.tv_sec, ".", file.st_ctim.tv_nsec, " ");
}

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
  const fs::path note =
      UserCacheDirectory() / "embank" / "digests" / absl::StrCat(before.st_dev, "-", before.st_ino);
  if (cacheable) {
    const std::string contents = ReadFile(note, 1024).value_or("");
    std::string_view digest = contents;
    if (absl::ConsumePrefix(&digest, Stamp(before)) && IsLowerHex(digest, 64))
      return std::string(digest);
  }

  EMBANK_ASSIGN_OR_RETURN(std::string digest, Within(path.string(), HashContents(fd.get())));
  struct stat after{};
  if (fstat(fd.get(), &after) != 0 || after.st_size != before.st_size ||
      absl::TimeFromTimespec(after.st_mtim) != absl::TimeFromTimespec(before.st_mtim)) {
    return absl::FailedPreconditionError(
        absl::StrCat(path.string(), " changed while it was read."));
  }
  if (cacheable && CreateDirectories(note.parent_path()).ok()) {
    ReplaceFile(note, Stamp(before) + digest).IgnoreError();
  }
  return digest;
}

absl::StatusOr<std::string> Fingerprint(std::vector<ModelFile> files) {
  std::ranges::sort(files, {}, &ModelFile::role);
  std::string manifest = "embank-model 1\n";
  for (const ModelFile& file : files) {
    EMBANK_ASSIGN_OR_RETURN(const std::string digest, FileDigest(file.path));
    absl::StrAppend(&manifest, file.role, " ", digest, "\n");
  }
  return Hex(Sha256().Add(manifest).Finish());
}

}  // namespace embank
