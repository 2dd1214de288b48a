// The reader of each format. docs/guides/corpora.md has their rules.

#pragma once

#include <memory>
#include <span>

#include "absl/status/statusor.h"
#include "base/system/file.h"
#include "corpus/formats/caption_files.h"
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
// `is_guess` if nothing but its contents says that it is FASTA.
OpenedReader OpenFasta(TextStream text, const ReadOptions& options, bool is_guess);
OpenedReader OpenCaptions(CaptionFiles files, const ReadOptions& options);
OpenedReader OpenParquet(const fs::path& path, const ReadOptions& options);

// Whether `line` is the first word of a CoNLL-U sentence.
bool StartsConlluSentence(std::string_view line);

// Whether `lines`, which are not blank, are records of FASTA and nothing else.
bool IsAllFasta(std::span<const std::string_view> lines);
// Whether there is a header among them, above a line of so many residues.
bool HasFastaRecord(std::span<const std::string_view> lines, size_t least_residues);

}  // namespace embank
