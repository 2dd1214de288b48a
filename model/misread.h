// Telling which of the models that the first release has stored were misread by it.

#pragma once

#include <string>

#include "base/system/file.h"

namespace embank {

// Whether `folder` has the very files that the first release gave that fingerprint, and they are
// now refused or have another fingerprint.
bool WasMisread(const fs::path& folder, const std::string& fingerprint);

}  // namespace embank
