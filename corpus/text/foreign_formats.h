// Files that embank has no reader for, and that must not pass for lines of text.

#pragma once

#include <optional>
#include <string_view>

#include "absl/status/statusor.h"
#include "corpus/text/text_stream.h"

namespace embank {

// Says what the file seems to be, such as "FASTA", from its start or else from its name's
// `extension`, in lower case. Skips nothing.
absl::StatusOr<std::optional<std::string_view>> FindForeignFormat(TextStream& text,
                                                                  std::string_view extension);

}  // namespace embank
