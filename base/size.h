#pragma once

#include <string>

namespace embank {

// Rewrites a size such as 512MB or 1.5GiB as its number of bytes; units are powers of 1,024.
// Returns what is wrong with it, if anything, as CLI11 expects of a flag's transform.
std::string ExpandSize(std::string& size);

}  // namespace embank
