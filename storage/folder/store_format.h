// Telling a store from any other folder.

#pragma once

#include <string_view>

#include "absl/status/status.h"
#include "base/system/file.h"

namespace embank {

inline constexpr std::string_view kFormatFile = "FORMAT";
inline constexpr std::string_view kLockFile = "embank.lock";
inline constexpr std::string_view kDatabaseFolder = "db";

// NOT_FOUND if `path` holds no store. DATA_LOSS if it holds one whose FORMAT file is damaged or
// gone. Another error if that file is of a newer version, or is somebody else's.
absl::Status CheckFormat(const fs::path& path);

// Fails unless the folder is empty, or has only what a kill leaves of a store that is being made.
absl::Status CheckIsEmpty(const fs::path& path);

// The last step of making a store.
absl::Status WriteFormat(const fs::path& path);

// Within `store`, a path for what is damaged. It is new each time, since the same names come again.
fs::path NewSetAsideFolder(const fs::path& store);

// The refusal of a store whose files don't add up. `cause` is such as "db/CURRENT is missing".
absl::Status NeedsRepair(const fs::path& path, std::string_view cause);

}  // namespace embank
