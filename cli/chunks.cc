#include "cli/chunks.h"

#include <bit>
#include <system_error>
#include <utility>

#include "base/status.h"
#include "corpus/reader.h"
#include "storage/keys.h"

namespace embank {
namespace {

constexpr size_t kChunkRecords = 256;
constexpr size_t kChunkBytes = 32 << 10;

bool IsPipe(const fs::path& path) {
  std::error_code error;
  return path == "-" || fs::is_other(path, error);
}

}  // namespace

bool Shard::Has(const Record& record) const {
  if (count == 1) return true;
  if (!record.input.ok()) return record.line % count == index;
  return std::bit_cast<std::array<uint64_t, 2>>(InputKey(*record.input))[0] % count == index;
}

absl::Status Corpus::Check() const {
  for (const fs::path& file : files) {
    if (IsPipe(file)) continue;
    EMBANK_ASSIGN_OR_RETURN(const std::unique_ptr reader, OpenCorpus(file, reading));
    EMBANK_RETURN_IF_ERROR(reader->Next().status());
  }
  return absl::OkStatus();
}

std::optional<uint64_t> Corpus::TotalBytes() const {
  uint64_t total = 0;
  for (const fs::path& file : files) {
    std::error_code error;
    total += fs::file_size(file, error);
    if (error || IsPipe(file)) return std::nullopt;
  }
  return total;
}

absl::Status ChunkReader::OpenNextFile() {
  EMBANK_ASSIGN_OR_RETURN(file_, OpenCorpus(corpus_.files[next_file_++], corpus_.reading));
  neighbours_.emplace([this] { return file_->Next(); }, wanted_.context);
  return absl::OkStatus();
}

absl::StatusOr<bool> ChunkReader::Fill(Chunk& chunk, size_t scale) {
  for (size_t bytes = 0;
       chunk.places.size() < scale * kChunkRecords && bytes < scale * kChunkBytes;) {
    EMBANK_ASSIGN_OR_RETURN(std::optional<Record> record,
                            wanted_.words ? neighbours_->Next() : file_->Next());
    if (!record) return false;
    if (!corpus_.shard.Has(*record)) continue;
    chunk.places.push_back({.line = record->line, .fault = record->input.status()});
    if (!record->input.ok()) continue;
    bytes += OwnBytes(*record->input);
    // The daemon explains why a pair has no words.
    if (wanted_.words) chunk.words.push_back(std::move(record->words).value_or(*record->input));
    if (wanted_.texts) chunk.texts.push_back(*std::move(record->input));
  }
  return true;
}

absl::StatusOr<std::optional<Chunk>> ChunkReader::Next(size_t scale) {
  EMBANK_RETURN_IF_ERROR(failure_);
  if (file_ == nullptr) {
    if (next_file_ == corpus_.files.size()) return std::nullopt;
    EMBANK_RETURN_IF_ERROR(OpenNextFile());
  }
  Chunk chunk{.file = file_};
  const absl::StatusOr<bool> has_more = Fill(chunk, scale);
  failure_ = has_more.status();
  chunk.bytes_read = earlier_bytes_ + file_->position();
  if (has_more.ok() && !*has_more) {
    earlier_bytes_ = chunk.bytes_read;
    passed_over_ += file_->passed_over();
    for (std::string& warning : file_->Warnings()) warnings_.push_back(std::move(warning));
    file_ = nullptr;
  }
  return chunk;
}

}  // namespace embank
