#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/statusor.h"
#include "base/file.h"
#include "base/input.h"
#include "corpus/line_reader.h"

namespace embank {

enum class CorpusFormat : uint8_t { kText = 1, kConllu };
constexpr auto Names(CorpusFormat) { return std::to_array<std::string_view>({"text", "conllu"}); }

// Which form of each record to read.
enum class InputForm { kText, kWords };

struct Record {
  Input input;
  int64_t line = 0;  // Where it starts.
  bool starts_document = false;
};

// Streams the records of one file.
class CorpusReader {
 public:
  // Without `format`, the file's name decides.
  static absl::StatusOr<CorpusReader> Open(const fs::path& path, std::optional<CorpusFormat> format,
                                           InputForm form);

  // Nothing after the last. An error names the file, the line and the cause.
  absl::StatusOr<std::optional<Record>> Next();

  const LineReader& lines() const { return lines_; }

 private:
  CorpusReader(LineReader lines, CorpusFormat format, bool guessed, InputForm form)
      : lines_(std::move(lines)), format_(format), guessed_(guessed), form_(form) {}

  LineReader lines_;
  CorpusFormat format_;
  bool guessed_;
  InputForm form_;
  bool follows_blank_line_ = false;
};

// A text in the given form: its words are what spaces and tabs separate.
Input TextAs(InputForm form, std::string_view text);

}  // namespace embank
