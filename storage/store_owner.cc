#include "storage/store_owner.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <nlohmann/json.hpp>
#include <system_error>
#include <utility>

#include "absl/time/clock.h"
#include "base/status.h"
#include "storage/held_folder.h"

namespace embank {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(StoreOwner, host, pid, address, store, inode)

namespace {

constexpr std::string_view kOwnerFile = "owner.json";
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

// By change and not by age, since two hosts' clocks may differ.
bool IsBeingTouched(const fs::path& path) {
  const std::optional<absl::Time> first = TouchedAt(path);
  for (int i = 0; i < 16; ++i) {
    absl::SleepFor(kTouchInterval / 4);
    if (const std::optional<absl::Time> now = TouchedAt(path); now != first) return now.has_value();
  }
  return false;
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

absl::StatusOr<std::unique_ptr<Announcement>> Announcement::Make(const fs::path& store,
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
  return std::unique_ptr<Announcement>(new Announcement(path, std::move(file)));
}

Announcement::Announcement(fs::path path, Fd file)
    : path_(std::move(path)), file_(std::move(file)), thread_([this] {
        while (!stop_.WaitForNotificationWithTimeout(kTouchInterval))
          futimens(file_.get(), nullptr);
      }) {}

Announcement::~Announcement() {
  stop_.Notify();
  if (IsSameFile(file_, path_)) unlink(path_.c_str());
}

bool Announcement::Exists(const fs::path& store) { return IsFile(store / kOwnerFile); }

bool Announcement::IsAliveElsewhere(const fs::path& store) {
  const std::optional<StoreOwner> owner = StoreOwner::Read(store);
  return owner && !owner->IsOnThisHost() && IsBeingTouched(store / kOwnerFile);
}

void Announcement::Remove(const fs::path& store) { unlink((store / kOwnerFile).c_str()); }

}  // namespace embank
