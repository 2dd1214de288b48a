// The files that tell which process has a store open. Unlike a lock, every host can see them.

#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <thread>

#include "absl/status/statusor.h"
#include "absl/synchronization/notification.h"
#include "base/system/file.h"

namespace embank {

struct StoreOwner {
  // What the holder of `store` has announced. After a crash, that is a process that is gone. If the
  // folder was copied or moved since, it has no address: another store's daemon may listen there.
  static std::optional<StoreOwner> Read(const fs::path& store);

  bool IsOnThisHost() const;
  // "process 12 on host ada".
  std::string Describe() const;

  std::string host;
  int64_t pid = 0;
  std::string address;  // Of the store's own socket.
  std::string store;    // The path at which it opened the store.
  uint64_t inode = 0;   // Of the store's folder.
};

// Touches a file every second, so that other hosts can tell that this process lives. It removes the
// file when it goes.
class Heartbeat {
 public:
  // `path` must lead to `file` for as long as this lives, unless another process removes it.
  Heartbeat(fs::path path, Fd file);
  ~Heartbeat();

  const fs::path& path() const { return path_; }
  bool HasItsFile() const;

 private:
  const fs::path path_;
  const Fd file_;
  absl::Notification stop_;
  std::jthread thread_;
};

// Tells other processes where this one listens. `held` leads to the folder opened as `store`.
absl::StatusOr<std::unique_ptr<Heartbeat>> AnnounceOwner(const fs::path& store,
                                                         const fs::path& held,
                                                         const std::string& address);
bool HasOwnerFile(const fs::path& store);

// Describes the process on another host that has `store` open to write, if there is one. It takes a
// few seconds if that process has died.
std::optional<std::string> FindWriterElsewhere(const fs::path& store);

// The right to write to a store, among hosts that can't see each other's locks.
struct Claim {
  // For the holder of the store's lock on this host. ABORTED, with FindWriterElsewhere's
  // description alone, if another host has the store.
  static absl::StatusOr<Claim> Make(const fs::path& store);

  static bool IsFileName(std::string_view name);

  // False once another host has taken this process for dead.
  bool Holds() const { return file == nullptr || file->HasItsFile(); }

  std::unique_ptr<Heartbeat> file;  // Null if the disk has no room even for an empty file.
  bool has_ousted_another = false;  // A host that had gone silent, and may yet wake up.
};

// Removes the owner's file and the claims of earlier holders.
void ClearEarlierOwners(const fs::path& store, const Claim& own);

}  // namespace embank
