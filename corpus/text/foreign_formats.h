// Files that embank has no reader for, and that must not pass for lines of text.

#pragma once

#include <string_view>

#include "absl/status/status.h"
#include "corpus/text/text_stream.h"

namespace embank {

// Fails if the file seems to be one, such as FASTQ, by its start or else by its name's `extension`,
// in lower case. Skips nothing.
absl::Status RefuseForeignFormat(TextStream& text, std::string_view extension,
                                 std::string_view assumed_format);

// Letters and gaps. Spaces stand only between capitals, as ProtT5 takes them.
bool IsSequence(std::string_view line);

}  // namespace embank
