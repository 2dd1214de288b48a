#include "storage/store_folder.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <nlohmann/json.hpp>
#include <system_error>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "base/status.h"

namespace embank {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(StoreOwner, host, pid, address)

namespace {

constexpr int kFormatVersion = 1;
constexpr std::string_view kFormatPrefix = "embank store format ";
constexpr std::string_view kFormatFile = "FORMAT";
constexpr std::string_view kLockFile = "embank.lock";
constexpr std::string_view kOwnerFile = "owner.json";
constexpr size_t kSmallFile = 1 << 16;

std::string HostName() {
  std::array<char, 256> name{};
  gethostname(name.data(), name.size() - 1);
  return name.data();
}

// The lock file is the first that a store gets, so a folder with other files and no lock file is
// somebody else's.
absl::Status CheckIsStoreOrEmpty(const fs::path& path) {
  std::error_code error;
  bool has_files = false;
  for (fs::directory_iterator it(path, error); !error && it != fs::directory_iterator();
       it.increment(error)) {
    has_files |= it->path().filename() != "lost+found";
  }
  if (error) return absl::ErrnoToStatus(error.value(), absl::StrCat("cannot read ", path.string()));
  if (!has_files || IsFile(path / kFormatFile) || IsFile(path / kLockFile)) return absl::OkStatus();
  return absl::FailedPreconditionError(absl::StrCat(
      path.string(), " is not an embank store, and is not empty. Name a new or empty folder."));
}

absl::Status CheckFormat(const fs::path& path) {
  if (!IsFile(path / kFormatFile)) {
    chmod(path.c_str(), S_IRWXU);
    return ReplaceFile(path / kFormatFile, absl::StrCat(kFormatPrefix, kFormatVersion, "\n"));
  }
  EMBANK_ASSIGN_OR_RETURN(const std::string contents, ReadFile(path / kFormatFile, kSmallFile));
  std::string_view text = contents;
  int version = 0;
  if (!absl::ConsumePrefix(&text, kFormatPrefix) || !absl::SimpleAtoi(text, &version)) {
    return absl::FailedPreconditionError(absl::StrCat(
        path.string(), " is not an embank store: its ", kFormatFile, " file is not embank's."));
  }
  if (version == kFormatVersion) return absl::OkStatus();
  return absl::FailedPreconditionError(absl::StrCat(
      path.string(), " is a store of format ", version,
      ", and embank " EMBANK_VERSION " reads format ", kFormatVersion, ". Upgrade embank."));
}

}  // namespace

bool StoreOwner::IsOnThisHost() const { return host == HostName(); }

std::string StoreOwner::Describe() const {
  return absl::StrCat("process ", pid, " on host ", host);
}

absl::StatusOr<StoreFolder> StoreFolder::Lock(const fs::path& path) {
  const fs::path absolute = AbsolutePath(path);
  EMBANK_RETURN_IF_ERROR(CreateDirectories(absolute));
  EMBANK_RETURN_IF_ERROR(CheckIsStoreOrEmpty(absolute));
  EMBANK_ASSIGN_OR_RETURN(Fd lock, OpenFile(absolute / kLockFile, O_RDWR | O_CREAT, 0600));
  if (flock(lock.get(), LOCK_EX | LOCK_NB) != 0) {
    if (errno != EWOULDBLOCK) return ErrnoError(absl::StrCat("cannot lock ", path.string()));
    const std::optional<StoreOwner> owner = ReadOwner(absolute);
    return absl::AbortedError(absl::StrCat("the store ", path.string(), " is in use by ",
                                           owner ? owner->Describe() : "another process", "."));
  }
  unlink((absolute / kOwnerFile).c_str());
  EMBANK_RETURN_IF_ERROR(CheckFormat(absolute));
  return StoreFolder(absolute, std::move(lock));
}

std::optional<StoreOwner> StoreFolder::ReadOwner(const fs::path& path) {
  const absl::StatusOr<std::string> text = ReadFile(path / kOwnerFile, kSmallFile);
  if (!text.ok()) return std::nullopt;
  try {
    return nlohmann::json::parse(*text).get<StoreOwner>();
  } catch (const nlohmann::json::exception&) {
    return std::nullopt;
  }
}

StoreFolder::~StoreFolder() {
  if (lock_.valid()) unlink((path_ / kOwnerFile).c_str());
}

absl::Status StoreFolder::Announce(const std::string& address) const {
  const nlohmann::json owner = StoreOwner{.host = HostName(), .pid = getpid(), .address = address};
  return ReplaceFile(path_ / kOwnerFile,
                     owner.dump(2, ' ', false, nlohmann::json::error_handler_t::replace) + "\n");
}

}  // namespace embank
