#include "storage/rocks/status.h"

#include <cerrno>
#include <cstring>
#include <string>

#include "absl/strings/match.h"
#include "base/status.h"
#include "base/system/file.h"
#include "base/text.h"
#include "storage/folder/held_folder.h"

namespace embank {
namespace {

// RocksDB has a subcode for few values of errno, and keeps the others only as text. So they become
// codes here, and nothing past this file reads them.
bool HasErrno(const rocksdb::Status& status, int number) {
  return status.ToString().ends_with(std::strerror(number));
}

}  // namespace

bool IsDamage(const rocksdb::Status& status) {
  // A damaged table can seem to be in a format that RocksDB does not know.
  return status.IsCorruption() || status.IsNotSupported() || status.IsPathNotFound() ||
         (status.IsIOError() && (HasErrno(status, EIO) || HasErrno(status, ENOENT)));
}

absl::Status CheckDescriptors(const rocksdb::Status& status) {
  // ENFILE's text starts with that of EMFILE.
  if (!status.IsIOError() || !absl::StrContains(status.ToString(), std::strerror(EMFILE)))
    return absl::OkStatus();
  return OutOfDescriptors();
}

absl::Status FromRocksDb(const rocksdb::Status& status) {
  if (status.ok()) return absl::OkStatus();
  if (status.IsNotFound()) return absl::NotFoundError("");
  EMBANK_RETURN_IF_ERROR(CheckDescriptors(status));
  const std::string text = ScrubUtf8(WithRealPaths(status.ToString()));
  if (IsDamage(status)) return absl::DataLossError(text);
  const bool is_full = status.IsNoSpace() || HasErrno(status, ENOSPC) || HasErrno(status, EDQUOT);
  return is_full ? absl::ResourceExhaustedError(text) : absl::InternalError(text);
}

}  // namespace embank
