// The reader of each format. docs/guides/corpora.md has their rules.

#pragma once

#include <memory>

#include "absl/status/statusor.h"
#include "base/system/file.h"
#include "corpus/record.h"
#include "corpus/text/text_stream.h"

namespace embank {

using OpenedReader = absl::StatusOr<std::unique_ptr<RecordReader>>;

// Each takes `options.format` as what the user has stated, if anything.
OpenedReader OpenPlainText(TextStream text, const ReadOptions& options);
OpenedReader OpenConll(TextStream text, const ReadOptions& options);
OpenedReader OpenConllu(TextStream text, const ReadOptions& options);
OpenedReader OpenCsv(TextStream text, const ReadOptions& options, char usual_separator);
OpenedReader OpenJson(TextStream text, const ReadOptions& options, bool usually_lines);
OpenedReader OpenParquet(const fs::path& path, const ReadOptions& options);

// Whether `line` is the first word of a CoNLL-U sentence.
bool StartsConlluSentence(std::string_view line);

}  // namespace embank
