#include "storage/rocks/status.h"

#include <cerrno>
#include <cstring>
#include <string>

#include "absl/strings/match.h"
#include "base/file.h"
#include "base/status.h"
#include "base/text.h"
#include "storage/folder/held_folder.h"

namespace embank {

bool IsDamage(const rocksdb::Status& status) {
  // A damaged table can seem to be in a format that RocksDB does not know.
  return status.IsCorruption() || status.IsNotSupported() || status.IsPathNotFound() ||
         (status.IsIOError() && (status.ToString().ends_with(std::strerror(EIO)) ||
                                 status.ToString().ends_with(std::strerror(ENOENT))));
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
  const bool is_full = status.IsNoSpace() || text.ends_with(std::strerror(ENOSPC)) ||
                       text.ends_with(std::strerror(EDQUOT));
  return is_full ? absl::ResourceExhaustedError(text) : absl::InternalError(text);
}

}  // namespace embank
