#include "cli/job/chunks.h"

#include <algorithm>
#include <bit>
#include <system_error>
#include <utility>

#include "absl/strings/str_join.h"
#include "base/hash.h"
#include "base/status.h"
#include "corpus/formats/caption_files.h"
#include "corpus/reader.h"

namespace embank {
namespace {

constexpr size_t kChunkRecords = 256;
constexpr size_t kChunkBytes = 32 << 10;
// The daemon computes a request's entries in pages of this size, one after another.
constexpr size_t kChunkReplyBytes = 64 << 20;
// A folder of small files could give one for each.
constexpr size_t kMostWarnings = 20;

bool IsPipe(const fs::path& path) {
  std::error_code error;
  return path == "-" || fs::is_other(path, error);
}

// Files of one line each, such as captions, are matched with rows by their order. One with no line,
// or with several, would shift the rows of all later files.
class CaptionCheck {
 public:
  void AddEmpty(const fs::path& path, const RecordReader& file) {
    if (empty_++ == 0) examples_.push_back(file.Location(1) + " has no text");
    LookBeside(path);
  }
  void AddOneLine() { ++one_line_; }
  void AddLonger(const fs::path& path, const RecordReader& file) {
    if (longer_++ == 0) examples_.push_back(file.Location(2) + " is a second line");
    LookBeside(path);
  }

  absl::Status Result() const {
    const size_t short_files = empty_ + one_line_;
    const bool are_captions = one_line_ > 0 && short_files > 1 && short_files >= longer_;
    if ((!are_captions && !has_images_) || examples_.empty()) return absl::OkStatus();
    const std::string sign = are_captions
                                 ? absl::StrCat(one_line_, " of the ", short_files + longer_,
                                                " text files have one line")
                                 : "the text files lie beside images of their names";
    return Invalid(absl::StrJoin(examples_, ", and "), ", while ", sign,
                   ", so rows would not match files. For a row from each file, pass --format "
                   "caption, or name their folder. For a row from each line, pass --format text.");
  }

 private:
  void LookBeside(const fs::path& path) {
    constexpr size_t kMostLooks = 100;
    if (!has_images_ && empty_ + longer_ <= kMostLooks) has_images_ = IsBesideImage(path);
  }

  bool has_images_ = false;
  size_t empty_ = 0;
  size_t one_line_ = 0;
  size_t longer_ = 0;
  std::vector<std::string> examples_;
};

}  // namespace

bool Shard::Has(const Record& record) const {
  if (count == 1) return true;
  if (!record.input.ok()) return record.line % count == index;
  return std::bit_cast<std::array<uint64_t, 2>>(InputKey(*record.input))[0] % count == index;
}

absl::Status Corpus::CheckMaySkip(const absl::Status& fault) const {
  if (!absl::IsInvalidArgument(fault) && !absl::IsOutOfRange(fault)) return fault;
  return skips_bad_records ? absl::OkStatus()
                           : Invalid(fault.message(), " (--on-error skip goes on past it.)");
}

absl::Status Corpus::Check() const {
  CaptionCheck captions;
  for (const fs::path& file : files) {
    if (IsPipe(file)) continue;
    EMBANK_ASSIGN_OR_RETURN(const std::unique_ptr reader, OpenCorpus(file, reading));
    EMBANK_ASSIGN_OR_RETURN(const std::optional<Record> first, reader->Next());
    if (reading.format || !reader->is_plain_text()) continue;
    if (!first) {
      captions.AddEmpty(file, *reader);
      continue;
    }
    EMBANK_ASSIGN_OR_RETURN(const std::optional<Record> second, reader->Next());
    if (second) {
      captions.AddLonger(file, *reader);
    } else {
      captions.AddOneLine();
    }
  }
  return captions.Result();
}

std::optional<uint64_t> Corpus::TotalBytes() const {
  uint64_t total = 0;
  for (const fs::path& file : files) {
    std::error_code error;
    total += IsDirectory(file) ? kFolderBytes : fs::file_size(file, error);
    if (error || IsPipe(file)) return std::nullopt;
  }
  return total;
}

absl::Status ChunkReader::OpenNextFile() {
  EMBANK_ASSIGN_OR_RETURN(file_, OpenNextCorpus(unopened_, corpus_.reading));
  neighbours_.emplace([this] { return ReadRecord(); }, wanted_.context);
  file_has_records_ = false;
  return absl::OkStatus();
}

absl::StatusOr<std::optional<Record>> ChunkReader::ReadRecord() {
  EMBANK_ASSIGN_OR_RETURN(std::optional<Record> record, file_->Next());
  if (!record) return record;
  const bool starts_file = !std::exchange(file_has_records_, true);
  if (!corpus_.dataset.name.empty()) ScreenForDataset(*record);
  if (spool_ == nullptr) return record;
  const absl::Status status = spool_->Add(*record, starts_file);
  if (!status.ok()) return Within(file_->Location(record->line), status);
  return record;
}

void ChunkReader::Warn(std::string warning) {
  if (warnings_.size() < kMostWarnings) {
    warnings_.push_back(std::move(warning));
  } else {
    ++warnings_left_out_;
  }
}

std::vector<std::string> ChunkReader::Warnings() const {
  std::vector<std::string> warnings = warnings_;
  if (warnings_left_out_ > 0)
    warnings.push_back(absl::StrCat("there are ", warnings_left_out_, " more warnings."));
  return warnings;
}

absl::StatusOr<bool> ChunkReader::Fill(Chunk& chunk, size_t scale) {
  for (size_t bytes = 0, most_rows = 0; chunk.records.size() < scale * kChunkRecords &&
                                        bytes < scale * kChunkBytes &&
                                        most_rows * wanted_.row_bytes < scale * kChunkReplyBytes;) {
    EMBANK_ASSIGN_OR_RETURN(std::optional<Record> record,
                            wanted_.words ? neighbours_->Next() : ReadRecord());
    if (!record) return false;
    if (!corpus_.shard.Has(*record)) continue;
    chunk.records.push_back({.line = record->line, .fault = record->input.status()});
    if (!record->input.ok()) continue;
    const size_t own_bytes = OwnBytes(*record->input);
    bytes += own_bytes;
    most_rows += std::max(wanted_.padded_rows, own_bytes + 2);
    chunk.tokens += std::max(wanted_.padded_rows, (own_bytes / 4) + 2);
    // The daemon explains why a pair has no words.
    if (wanted_.words) chunk.words.push_back(std::move(record->words).value_or(*record->input));
    if (wanted_.texts) chunk.texts.push_back(*std::move(record->input));
  }
  return true;
}

absl::StatusOr<std::optional<Chunk>> ChunkReader::Next(size_t scale) {
  EMBANK_RETURN_IF_ERROR(failure_);
  if (file_ == nullptr) {
    if (unopened_.empty()) return std::nullopt;
    EMBANK_RETURN_IF_ERROR(OpenNextFile());
  }
  Chunk chunk{.file = file_};
  const absl::StatusOr<bool> has_more = Fill(chunk, scale);
  failure_ = has_more.status();
  chunk.bytes_read = earlier_bytes_ + file_->position();
  if (has_more.ok() && !*has_more) {
    earlier_bytes_ = chunk.bytes_read;
    passed_over_ += file_->passed_over();
    for (std::string& warning : file_->Warnings()) Warn(std::move(warning));
    if (!file_has_records_ && corpus_.files.size() > 1)
      Warn(absl::StrCat(corpus_.files[corpus_.files.size() - unopened_.size() - 1].string(),
                        " holds no input, and gives no row."));
    file_ = nullptr;
  }
  return chunk;
}

}  // namespace embank
