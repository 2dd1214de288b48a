#include "storage/folder/store_owner.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <nlohmann/json.hpp>
#include <random>
#include <system_error>
#include <utility>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "absl/time/clock.h"
#include "base/status.h"
#include "storage/folder/held_folder.h"

namespace embank {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(StoreOwner, host, pid, address, store, inode)

namespace {

constexpr std::string_view kOwnerFile = "owner.json";
constexpr std::string_view kClaimWord = "claim";
constexpr absl::Duration kTouchInterval = absl::Seconds(1);

std::string HostName() {
  std::array<char, 256> name{};
  gethostname(name.data(), name.size() - 1);
  return name.data();
}

// Opening it makes NFS ask its server.
std::optional<absl::Time> TouchedAt(const fs::path& path) {
  const absl::StatusOr<Fd> file = OpenFile(path, O_RDONLY);
  struct stat found{};
  if (!file.ok() || fstat(file->get(), &found) != 0) return std::nullopt;
  return absl::TimeFromTimespec(found.st_mtim);
}

// A file that its owner touches for as long as it lives.
struct Sign {
  fs::path path;
  StoreOwner owner;
};

// A claim is an empty file, so that it fits on a full disk. Its name is never used again.
std::string NewClaimName() {
  return absl::StrCat(kClaimWord, ".", absl::ToUnixNanos(absl::Now()), ".", getpid(), ".",
                      HostName());
}

std::optional<StoreOwner> ParseClaimName(std::string_view name) {
  const std::vector<std::string> parts = absl::StrSplit(name, absl::MaxSplits('.', 3));
  int64_t time = 0;
  int64_t pid = 0;
  if (parts.size() != 4 || parts[0] != kClaimWord || !absl::SimpleAtoi(parts[1], &time) ||
      !absl::SimpleAtoi(parts[2], &pid))
    return std::nullopt;
  return StoreOwner{.host = parts[3], .pid = pid};
}

std::vector<Sign> ListClaims(const fs::path& store) {
  std::vector<Sign> claims;
  std::error_code error;
  for (fs::directory_iterator it(store, error), end; !error && it != end; it.increment(error)) {
    if (const std::optional<StoreOwner> owner = ParseClaimName(it->path().filename().string()))
      claims.push_back({it->path(), *owner});
  }
  return claims;
}

// On this host, the lock decides.
std::vector<Sign> ListClaimsOfOtherHosts(const fs::path& store) {
  std::vector<Sign> claims = ListClaims(store);
  std::erase_if(claims, [](const Sign& claim) { return claim.owner.IsOnThisHost(); });
  return claims;
}

// By change and not by age, since two hosts' clocks may differ.
std::optional<std::string> FindLiveOwner(const fs::path& store, std::vector<Sign> signs) {
  // Version 0.1.0 makes no claim.
  if (const std::optional<StoreOwner> owner = StoreOwner::Read(store);
      owner && !owner->IsOnThisHost())
    signs.push_back({store / kOwnerFile, *owner});
  std::vector<std::pair<Sign, absl::Time>> watched;
  for (const Sign& sign : signs) {
    if (const std::optional<absl::Time> first = TouchedAt(sign.path))
      watched.emplace_back(sign, *first);
  }
  for (int i = 0; i < 16 && !watched.empty(); ++i) {
    absl::SleepFor(kTouchInterval / 4);
    for (const auto& [sign, first] : watched) {
      if (TouchedAt(sign.path).value_or(first) != first) return sign.owner.Describe();
    }
    std::erase_if(watched, [](const auto& each) { return !TouchedAt(each.first.path); });
  }
  return std::nullopt;
}

}  // namespace

std::optional<StoreOwner> StoreOwner::Read(const fs::path& store) {
  const absl::StatusOr<std::string> text = ReadFile(store / kOwnerFile, 1 << 16);
  if (!text.ok()) return std::nullopt;
  try {
    auto owner = nlohmann::json::parse(*text).get<StoreOwner>();
    std::error_code error;
    if (owner.inode != InodeOf(store) || !fs::equivalent(owner.store, store, error))
      owner.address.clear();
    return owner;
  } catch (const nlohmann::json::exception&) {
    return std::nullopt;
  }
}

bool StoreOwner::IsOnThisHost() const { return host == HostName(); }

std::string StoreOwner::Describe() const {
  return absl::StrCat("process ", pid, " on host ", host);
}

Heartbeat::Heartbeat(fs::path path, Fd file)
    : path_(std::move(path)), file_(std::move(file)), thread_([this] {
        while (!stop_.WaitForNotificationWithTimeout(kTouchInterval))
          futimens(file_.get(), nullptr);
      }) {}

Heartbeat::~Heartbeat() {
  stop_.Notify();
  if (HasItsFile()) unlink(path_.c_str());
}

bool Heartbeat::HasItsFile() const { return IsSameFile(file_, path_); }

absl::StatusOr<std::unique_ptr<Heartbeat>> AnnounceOwner(const fs::path& store,
                                                         const fs::path& held,
                                                         const std::string& address) {
  const nlohmann::json owner = StoreOwner{.host = HostName(),
                                          .pid = getpid(),
                                          .address = address,
                                          .store = store,
                                          .inode = InodeOf(held)};
  const fs::path path = held / kOwnerFile;
  EMBANK_RETURN_IF_ERROR(ReplaceFile(
      path, owner.dump(2, ' ', false, nlohmann::json::error_handler_t::replace) + "\n"));
  EMBANK_ASSIGN_OR_RETURN(Fd file, OpenFile(path, O_RDONLY));
  return std::make_unique<Heartbeat>(path, std::move(file));
}

bool HasOwnerFile(const fs::path& store) { return IsFile(store / kOwnerFile); }

std::optional<std::string> FindWriterElsewhere(const fs::path& store) {
  return FindLiveOwner(store, ListClaimsOfOtherHosts(store));
}

// Each host writes its claim first and looks for others afterwards, so of two that come together at
// least one sees the other, and steps back.
absl::StatusOr<Claim> Claim::Make(const fs::path& store) {
  Claim claim;
  while (true) {
    const std::vector<Sign> others = ListClaimsOfOtherHosts(store);
    if (const std::optional<std::string> owner = FindLiveOwner(store, others))
      return absl::AbortedError(*owner);
    for (const Sign& silent : others) {
      if (unlink(silent.path.c_str()) == 0) {
        claim.has_ousted_another = true;
      } else if (errno != ENOENT) {
        return ErrnoError(absl::StrCat("cannot remove ", silent.path.string()));
      }
    }
    const fs::path path = store / NewClaimName();
    Fd file(open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
    if (file.valid()) {
      claim.file = std::make_unique<Heartbeat>(path, std::move(file));
    } else if (errno != ENOSPC && errno != EDQUOT) {  // `rm` must be able to make room.
      return ErrnoError(absl::StrCat("cannot write to ", store.string()));
    }
    if (ListClaimsOfOtherHosts(store).empty()) return claim;
    claim.file.reset();
    std::random_device random;
    absl::SleepFor(kTouchInterval * std::uniform_real_distribution(0.0, 0.25)(random));
  }
}

bool Claim::IsFileName(std::string_view name) { return ParseClaimName(name).has_value(); }

void ClearEarlierOwners(const fs::path& store, const Claim& own) {
  unlink((store / kOwnerFile).c_str());
  for (const Sign& claim : ListClaims(store)) {
    if (claim.owner.IsOnThisHost() && (own.file == nullptr || claim.path != own.file->path()))
      unlink(claim.path.c_str());
  }
}

}  // namespace embank
