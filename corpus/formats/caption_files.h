// Which files of a folder are captions.

#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "base/system/file.h"

namespace embank {

struct CaptionFiles {
  fs::path folder;                 // Empty if the files were named one by one.
  std::vector<std::string> names;  // Within `folder`.
  // The images, videos and tables that have no caption file of their name.
  int64_t uncaptioned = 0;
  std::string first_uncaptioned;
};

// With those of its subfolders, in the order of their names' bytes. Without an `extension`, it
// takes .txt and .caption.
absl::StatusOr<CaptionFiles> ListCaptionFiles(const fs::path& folder, std::string_view extension);

// Whether its folder has an image or a video of the same name.
bool IsBesideImage(const fs::path& file);

}  // namespace embank
