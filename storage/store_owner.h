// The record of which process has a store open.

#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <thread>

#include "absl/status/statusor.h"
#include "absl/synchronization/notification.h"
#include "base/file.h"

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

// Tells other processes where this one listens, for as long as it lives. It touches its file every
// second, because some network file systems keep each host's locks to that host.
class Announcement {
 public:
  // `held` leads to the folder that was opened as `store`, and must do so for as long as this
  // lives.
  static absl::StatusOr<std::unique_ptr<Announcement>> Make(const fs::path& store,
                                                            const fs::path& held,
                                                            const std::string& address);
  ~Announcement();

  // Takes a few seconds if the last owner was on another host, and has died.
  static bool IsAliveElsewhere(const fs::path& store);
  static bool Exists(const fs::path& store);
  static void Remove(const fs::path& store);

 private:
  Announcement(fs::path path, Fd file);

  const fs::path path_;
  const Fd file_;
  absl::Notification stop_;
  std::jthread thread_;
};

}  // namespace embank
