// The framing that RocksDB's log and manifest share, as db/log_format.h in its source defines it.

#pragma once

#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "base/system/file.h"
#include "storage/rocks/files/file_window.h"

namespace embank {

inline constexpr FileWindow::Blocks kLogBlocks{.bytes = 32 << 10, .header_bytes = 7};

// `file` holds the whole file so far.
void AppendLogMessage(std::string& file, std::string_view message);

// Visits the messages that pass their checksums. Returns whether all did.
absl::StatusOr<bool> ForEachLogMessage(const fs::path& path,
                                       absl::FunctionRef<void(const std::string&)> visit);

// RocksDB reads a fragment over and over if damage has given it a type that only recycled logs
// have.
absl::StatusOr<bool> WouldHangRocksDb(const fs::path& path);

}  // namespace embank
