// A store's folder: its format marker, its lock, and the record of who holds the lock.

#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "base/file.h"

namespace embank {

struct StoreOwner {
  std::string host;
  int64_t pid = 0;
  std::string address;  // Of the store's own socket.

  bool IsOnThisHost() const;
  // "process 12 on host ada".
  std::string Describe() const;
};

// Holds the lock of a store's folder for as long as it lives.
class StoreFolder {
 public:
  // Makes a store of a missing or empty folder. ABORTED if another process holds the lock.
  static absl::StatusOr<StoreFolder> Lock(const fs::path& path);

  // What the holder of the lock has announced. After a crash, that is a process that is gone.
  static std::optional<StoreOwner> ReadOwner(const fs::path& path);

  StoreFolder(StoreFolder&&) = default;
  StoreFolder& operator=(StoreFolder&&) = delete;
  ~StoreFolder();

  // Tells other processes where this one listens.
  absl::Status Announce(const std::string& address) const;

  const fs::path& path() const { return path_; }
  fs::path database() const { return path_ / "db"; }

 private:
  StoreFolder(fs::path path, Fd lock) : path_(std::move(path)), lock_(std::move(lock)) {}

  fs::path path_;
  Fd lock_;
};

}  // namespace embank
