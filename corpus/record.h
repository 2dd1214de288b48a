// What every format of corpus has in common.

#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "base/input.h"
#include "base/options.h"
#include "corpus/fields.h"

namespace embank {

enum class CorpusFormat : uint8_t {
  kText = 1,
  kConll,
  kConllu,
  kCsv,
  kTsv,
  kJson,
  kJsonLines,
  kFasta,
  kCaption,
  kParquet
};
constexpr auto Names(CorpusFormat) {
  return std::to_array<std::string_view>(
      {"text", "conll", "conllu", "csv", "tsv", "json", "jsonl", "fasta", "caption", "parquet"});
}

// How a sequence is written as a text.
enum class ResidueStyle : uint8_t {
  kJoined = 1,
  kSpaced,
  kProtTrans,  // Spaced, with X for the rare amino acids U, Z, O and B.
};
constexpr auto Names(ResidueStyle) {
  return std::to_array<std::string_view>({"joined", "spaced", "prottrans"});
}

struct ReadOptions {
  std::optional<CorpusFormat> format;  // Without it, the file's name decides.
  std::string encoding;                // Of a file that does not state its own. Empty: UTF-8.
  std::vector<std::string> columns;    // One, or two for pairs. None: the obvious ones.
  std::optional<Template> pattern;  // Then `columns` are its names, and it makes one text of them.
  std::vector<std::string> kept;    // The fields that each record is to have besides.
  bool header = true;               // This and the next: CSV and TSV.
  std::optional<bool> quotes;       // Without it they count, unless a TSV file belies that.
  std::optional<ResidueStyle> residues;  // With it, the texts of any format are sequences.
  std::string caption_extension;         // Of the captions in a folder. Empty: .txt and .caption.
};

// The most that a line, a row or a JSON record may take, with all its columns.
inline constexpr size_t kMaxRecordBytes = size_t{16} << 20;

struct Record {
  // Or why this record is bad. The next may be fine.
  absl::StatusOr<Input> input = Input();
  std::optional<Input> words;  // The same input as words, if the file has both.
  std::vector<Field> kept;     // Unless it is bad.
  int64_t line = 0;            // Where it starts, or goes wrong.
  bool starts_document = false;
};

// A text's words are what spaces and tabs separate. A pair has none.
std::optional<Input> WordsOf(const Input& input);

// Streams the records of one file.
class RecordReader {
 public:
  virtual ~RecordReader() = default;

  // Nothing after the last. An error means that the rest of the file can't be read, and names the
  // file, the line and the cause.
  virtual absl::StatusOr<std::optional<Record>> Next() = 0;

  // Such as "name:line".
  virtual std::string Location(int64_t line) const = 0;

  // About how many of the file's bytes the records so far took.
  virtual uint64_t position() const = 0;

  // Whether each line is a record, with no mark of a format.
  virtual bool is_plain_text() const { return false; }

  // The rows that another program would count as records, and that gave none.
  virtual int64_t passed_over() const { return 0; }

  // What has been passed over that might have been meant as input.
  virtual std::vector<std::string> Warnings() const { return {}; }
};

}  // namespace embank
