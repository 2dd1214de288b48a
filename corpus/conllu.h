#pragma once

#include <optional>

#include "absl/status/statusor.h"
#include "corpus/line_reader.h"
#include "corpus/reader.h"

namespace embank {

// Reads the next sentence of a CoNLL-U file. Its words are the syntactic ones: no multiword ranges
// and no empty nodes. Its text is the "# text" comment, or else its tokens with their spaces.
absl::StatusOr<std::optional<Record>> ReadConlluSentence(LineReader& lines, InputForm form);

}  // namespace embank
