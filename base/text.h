#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "absl/status/status.h"

namespace embank {

// The error gives the first bad byte and its position.
absl::Status CheckUtf8(std::string_view text);

// Quotes text from outside for a message: escaped, so that it stays one line of valid UTF-8, and
// shortened if it is long.
std::string Quote(std::string_view text);

// For a line that goes to a terminal or a log: escapes whatever would break the line, steer the
// terminal or reorder what it shows, and each byte that is not part of valid UTF-8. A line of JSON
// keeps its meaning.
std::string Printable(std::string_view text);

// Returns `text` with each byte that is not part of valid UTF-8 replaced by '?'.
std::string ScrubUtf8(std::string_view text);

bool IsLowerHex(std::string_view text, size_t digits);

// "1 view", "2 views". `many` is `one` with an s, unless it is given.
std::string FormatCount(uint64_t count, std::string_view one, std::string_view many = "");

// "512 B", "1.5 MiB".
std::string FormatBytes(uint64_t bytes);

// Rewrites a size such as 512MB or 1.5GiB as its number of bytes; units are powers of 1,024.
// Returns what is wrong with it, if anything, as CLI11 expects of a flag's transform.
std::string ExpandSize(std::string& size);

}  // namespace embank
