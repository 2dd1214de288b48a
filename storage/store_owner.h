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
  // What the holder of `store` has announced. After a crash, that is a process that is gone.
  static std::optional<StoreOwner> Read(const fs::path& store);

  bool IsOnThisHost() const;
  // "process 12 on host ada".
  std::string Describe() const;

  std::string host;
  int64_t pid = 0;
  std::string address;  // Of the store's own socket.
};

// Tells other processes where this one listens, for as long as it lives. It touches its file every
// second, because some network file systems keep each host's locks to that host.
class Announcement {
 public:
  static absl::StatusOr<std::unique_ptr<Announcement>> Make(const fs::path& store,
                                                            const std::string& address);
  ~Announcement();

  // Takes a few seconds if the last owner was on another host, and has died.
  static bool IsAliveElsewhere(const fs::path& store);
  static void Remove(const fs::path& store);

 private:
  explicit Announcement(fs::path path);

  const fs::path path_;
  absl::Notification stop_;
  std::jthread thread_;
};

}  // namespace embank
