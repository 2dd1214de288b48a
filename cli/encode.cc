#include <algorithm>
#include <deque>
#include <future>
#include <iostream>
#include <memory>
#include <system_error>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"
#include "base/status.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/flags.h"
#include "cli/progress.h"
#include "cli/session.h"
#include "corpus/neighbours.h"
#include "corpus/npy_writer.h"
#include "corpus/reader.h"

namespace embank {
namespace {

constexpr size_t kChunkInputs = 256;
constexpr size_t kChunkBytes = 32 << 10;
// The worker has the next chunk before it finishes one, and the batches of several GPUs take many.
constexpr double kFewestChunksInFlight = 3;
constexpr double kMostChunksInFlight = 32;

struct EncodeOptions {
  std::vector<fs::path> files;
  std::optional<CorpusFormat> format;
  fs::path out;
  SessionOptions session;
};

// Nothing if a file is a pipe.
std::optional<uint64_t> TotalBytes(std::span<const fs::path> files) {
  uint64_t total = 0;
  for (const fs::path& file : files) {
    std::error_code error;
    total += fs::file_size(file, error);
    if (error) return std::nullopt;
  }
  return total;
}

bool IsBlank(const Input& input) {
  const auto* text = std::get_if<std::string>(&input);
  return text != nullptr ? absl::StripAsciiWhitespace(*text).empty() : OwnWords(input)->empty();
}

// Streams files through a session, in order.
class EncodeRun {
 public:
  EncodeRun(const EncodeOptions& options, Session& session, NpyWriter* out)
      : options_(options), session_(session), out_(out), total_bytes_(TotalBytes(options.files)) {}

  absl::Status AddFile(const fs::path& path) {
    EMBANK_ASSIGN_OR_RETURN(CorpusReader reader,
                            CorpusReader::Open(path, options_.format, options_.session.form()));
    NeighbourReader records([&reader] { return reader.Next(); }, session_.context());
    for (bool more = true; more;) {
      std::vector<Input> inputs;
      Chunk chunk;
      for (size_t bytes = 0; inputs.size() < kChunkInputs && bytes < kChunkBytes;) {
        EMBANK_ASSIGN_OR_RETURN(std::optional<Record> record, records.Next());
        more = record.has_value();
        if (!record) break;
        bytes += OwnBytes(record->input);
        chunk.locations.push_back(reader.lines().Location(record->line));
        if (IsBlank(record->input) && blank_lines_++ == 0)
          first_blank_line_ = chunk.locations.back();
        inputs.push_back(std::move(record->input));
      }
      chunk.bytes_read = earlier_bytes_ + reader.lines().position();
      chunk.batch = std::async(std::launch::async, [this, inputs = std::move(inputs)] {
        return session_.Get(inputs, out_ != nullptr);
      });
      chunks_.push_back(std::move(chunk));
      EMBANK_RETURN_IF_ERROR(Drain(ChunksInFlight() - 1));
    }
    earlier_bytes_ += reader.lines().position();
    return absl::OkStatus();
  }

  std::string Warnings() const {
    if (inputs_ == 0) return "embank: warning: the files hold no input.\n";
    if (blank_lines_ == 0) return "";
    return absl::StrCat(
        "embank: warning: blank lines count as inputs, so that inputs match lines. There are ",
        blank_lines_, ", the first at ", first_blank_line_, ".\n");
  }

  // Returns the summary.
  absl::StatusOr<std::string> Finish() {
    EMBANK_RETURN_IF_ERROR(Drain(0));
    return absl::StrFormat(
        "%d inputs in %.3f s: %d hits, %d misses, %d truncated; %d rows of %d %s, %s\n", inputs_,
        absl::ToDoubleSeconds(progress_.elapsed()), hits_, inputs_ - hits_, truncated_, rows_,
        session_.format().width, Name(session_.format().dtype),
        FormatBytes(rows_ * session_.format().BytesPerRow(kValues)));
  }

 private:
  struct Chunk {
    std::vector<std::string> locations;
    uint64_t bytes_read = 0;
    std::future<absl::StatusOr<Batch>> batch;
  };

  // About a second's work, unless the replies are large.
  size_t ChunksInFlight() const {
    const bool are_large = out_ != nullptr && session_.format().level != Level::kSentence;
    const double rate =
        are_large ? 0 : chunks_done_ / (absl::ToDoubleSeconds(progress_.elapsed()) + 1);
    return static_cast<size_t>(std::clamp(rate, kFewestChunksInFlight, kMostChunksInFlight));
  }

  absl::Status Drain(size_t chunks_left) {
    for (; chunks_.size() > chunks_left; chunks_.pop_front(), ++chunks_done_) {
      Chunk& chunk = chunks_.front();
      EMBANK_ASSIGN_OR_RETURN(const Batch batch, chunk.batch.get());
      for (size_t i = 0; i < batch.outcomes.size(); ++i) {
        const auto& [entry, hit] = batch.outcomes[i];
        EMBANK_RETURN_IF_ERROR(Within(chunk.locations[i], entry.status()));
        if (out_ != nullptr) EMBANK_RETURN_IF_ERROR(out_->Append(*entry));
        ++inputs_;
        hits_ += hit ? 1 : 0;
        truncated_ += entry->truncated ? 1 : 0;
        rows_ += entry->rows;
      }
      std::optional<double> fraction;
      if (total_bytes_ > 0)
        fraction = static_cast<double>(chunk.bytes_read) / static_cast<double>(*total_bytes_);
      progress_.Update(fraction, absl::StrFormat("%d inputs, %.0f/s", inputs_,
                                                 static_cast<double>(inputs_) /
                                                     absl::ToDoubleSeconds(progress_.elapsed())));
    }
    return absl::OkStatus();
  }

  const EncodeOptions& options_;
  Session& session_;
  NpyWriter* const out_;
  const std::optional<uint64_t> total_bytes_;
  Progress progress_{"encoding"};
  std::deque<Chunk> chunks_;
  uint64_t chunks_done_ = 0;
  uint64_t earlier_bytes_ = 0;
  uint64_t inputs_ = 0;
  uint64_t hits_ = 0;
  uint64_t truncated_ = 0;
  uint64_t rows_ = 0;
  uint64_t blank_lines_ = 0;
  std::string first_blank_line_;
};

absl::StatusOr<std::string> EncodeFiles(const EncodeOptions& options, Session& session,
                                        NpyWriter* out) {
  auto run = std::make_unique<EncodeRun>(options, session, out);
  for (const fs::path& file : options.files) EMBANK_RETURN_IF_ERROR(run->AddFile(file));
  EMBANK_ASSIGN_OR_RETURN(std::string summary, run->Finish());
  const std::string warnings = run->Warnings();
  run.reset();  // Clears the progress bar.
  std::cerr << warnings;
  return summary;
}

absl::Status Encode(const EncodeOptions& options) {
  // A wrong name should not come to light after a download, or an hour's work.
  for (const fs::path& file : options.files) {
    std::error_code error;
    if (!fs::is_fifo(file, error))
      EMBANK_RETURN_IF_ERROR(
          CorpusReader::Open(file, options.format, options.session.form()).status());
  }
  if (!options.out.empty() && options.out.extension() != ".npy") {
    return Invalid("--out writes a NumPy file, so its name must end in .npy, and ",
                   options.out.string(), " does not.");
  }

  EMBANK_ASSIGN_OR_RETURN(const std::unique_ptr<Session> session, Session::Open(options.session));
  std::optional<NpyWriter> out;
  if (!options.out.empty()) {
    EMBANK_ASSIGN_OR_RETURN(NpyWriter writer, NpyWriter::Create(options.out, session->format()));
    out.emplace(std::move(writer));
  }
  EMBANK_ASSIGN_OR_RETURN(std::string summary,
                          EncodeFiles(options, *session, out ? &*out : nullptr));
  if (out) {
    EMBANK_RETURN_IF_ERROR(out->Commit());
    absl::StrAppend(&summary, "wrote ", options.out.string());
    if (session->format().level != Level::kSentence)
      absl::StrAppend(&summary, " and ", NpyWriter::LengthsPath(options.out).string());
    summary += '\n';
  }
  std::cout << summary << std::flush;
  return absl::OkStatus();
}

}  // namespace

Command DefineEncode(CLI::App& app) {
  const auto options = std::make_shared<EncodeOptions>();
  app.description("Encode files into a store, skipping what it has");
  app.footer(
      "Example: embank encode train.conllu --model google-bert/bert-base-cased --store bank "
      "--level word");
  app.add_option("files", options->files,
                 "Plain text with one input on each line, or CoNLL-U; - is standard input")
      ->required()
      ->type_name("FILE");
  AddChoice(app, "--format", options->format, "The files' format (default: by each name)");
  app.add_option("--out", options->out, "Also write all rows, in file order, to a .npy file")
      ->type_name("FILE");
  AddSessionFlags(app, options->session);
  return [options] { return Encode(*options); };
}

}  // namespace embank
