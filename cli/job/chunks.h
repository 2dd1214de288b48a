#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "base/system/file.h"
#include "cli/job/dataset_spool.h"
#include "corpus/neighbours.h"
#include "corpus/record.h"

namespace embank {

// One of `count` parts of a corpus. A record's own contents decide its part, so a repeated one is
// computed once, and the order of the files does not matter.
struct Shard {
  uint64_t index = 0;
  uint64_t count = 1;

  bool Has(const Record& record) const;
};

struct Corpus {
  std::vector<fs::path> files;
  ReadOptions reading;
  Shard shard;
  DatasetPlan dataset;
  bool skips_bad_records = false;

  // Returns OK if a run may go on without a record that has failed so.
  absl::Status CheckMaySkip(const absl::Status& fault) const;
  // Reads the start of each file that can be read again. Refuses text files of which most have one
  // line, or that lie beside images, if some have more lines or none.
  absl::Status Check() const;
  // Nothing if a file is a pipe.
  std::optional<uint64_t> TotalBytes() const;
};

// Consecutive records of one file, or of caption files.
struct Chunk {
  struct RecordInfo {
    int64_t line = 0;
    absl::Status fault;  // If the record is bad. It then has no input.
  };

  std::string Location(const RecordInfo& record) const { return file->Location(record.line); }

  std::vector<RecordInfo> records;
  std::vector<Input> texts;  // As the file has them, if these are wanted.
  std::vector<Input> words;  // As words with their context, if those are.
  std::shared_ptr<const RecordReader> file;
  size_t tokens = 0;        // A guess.
  uint64_t bytes_read = 0;  // Of all files so far.
};

// Cuts a corpus into chunks, each small enough for one request.
class ChunkReader {
 public:
  struct Wanted {
    bool texts = false;
    bool words = false;
    size_t context = 0;
    size_t padded_rows = 0;  // The most that a view pads each input to.
    size_t row_bytes = 0;    // Of the views that have a row for each token or word.
  };

  // `spool`, which may be null, gets the records of every shard.
  ChunkReader(const Corpus& corpus, const Wanted& wanted, DatasetSpool* spool)
      : corpus_(corpus), wanted_(wanted), spool_(spool), unopened_(corpus.files) {}

  // Nothing after the last. What was read before an error comes before that error.
  // A chunk of `scale` 1 is a fraction of a second's work for a small model.
  absl::StatusOr<std::optional<Chunk>> Next(size_t scale);

  // About the files that have ended.
  std::vector<std::string> Warnings() const;
  uint64_t passed_over() const { return passed_over_; }

 private:
  absl::Status OpenNextFile();
  absl::StatusOr<std::optional<Record>> ReadRecord();
  void Warn(std::string warning);
  // Returns whether the file has more.
  absl::StatusOr<bool> Fill(Chunk& chunk, size_t scale);

  const Corpus& corpus_;
  const Wanted wanted_;
  DatasetSpool* const spool_;
  std::span<const fs::path> unopened_;
  std::shared_ptr<RecordReader> file_;
  bool file_has_records_ = false;
  std::optional<NeighbourReader> neighbours_;
  uint64_t earlier_bytes_ = 0;
  uint64_t passed_over_ = 0;
  absl::Status failure_;
  std::vector<std::string> warnings_;
  size_t warnings_left_out_ = 0;
};

}  // namespace embank
