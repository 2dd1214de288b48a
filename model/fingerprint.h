#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "base/system/file.h"

namespace embank {

struct ModelFile {
  std::string role;  // What it is for. Unlike its name, this is part of the fingerprint.
  fs::path path;     // Empty if `role` is a setting with its value.
};

// The SHA-256 of a file's contents, in hex. Digests of large files are kept in the user's cache
// folder, by inode, size and times.
absl::StatusOr<std::string> FileDigest(const fs::path& path);

// The SHA-256 of the manifest that docs/internals.md defines, in hex.
absl::StatusOr<std::string> Fingerprint(std::vector<ModelFile> files);

}  // namespace embank
