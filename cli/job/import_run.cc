#include "cli/job/import_run.h"

#include <utility>

#include "absl/strings/numbers.h"
#include "base/status.h"
#include "base/text.h"
#include "cli/job/progress.h"
#include "cli/job/sample_check.h"
#include "proto/convert.h"

namespace embank {
namespace {

// The daemon waits for the disk once for each message.
constexpr size_t kImportMessageBytes = 8 << 20;
constexpr size_t kMostImportedBytes = kMaxRequestBytes - (2 * kImportMessageBytes);
constexpr size_t kMostTokenBytes = 256 << 20;

absl::Status CheckShape(const VectorFile& file, const RowFormat& format) {
  const VectorFile::Shape& shape = file.shape();
  const std::string name = file.path().string();
  if (shape.width != format.width && shape.width != 0) {
    return Invalid("the rows of ", name, " have ", shape.width, " values, and the view's have ",
                   format.width, ". Check the model, --layers and --dimensions.");
  }
  if (shape.has_lengths == (format.level != Level::kSentence)) return absl::OkStatus();
  return shape.has_lengths
             ? Invalid(name,
                       " has several rows for each input. Pass --level word or --level token.")
             : Invalid(name, " does not tell each input's number of rows, which ",
                       Name(format.level),
                       " level needs. Lay it out as `embank encode --out` does.");
}

}  // namespace

ImportRun::ImportRun(const Corpus& corpus, VectorFile& vectors, Session& checker)
    : corpus_(corpus),
      vectors_(vectors),
      checker_(checker),
      view_(checker.views().front()),
      takes_words_(corpus.dataset.has_words || TakesWords(view_.info)),
      lines_(ParseCanonicalText(view_.info.canonical_text)) {
  if (!absl::SimpleAtoi(ValueOf(lines_, "max_tokens"), &max_tokens_)) max_tokens_ = 0;
}

absl::Status ImportRun::ForEachChunk(std::string label, DatasetSpool* spool, VisitChunk visit) {
  ChunkReader reader(corpus_,
                     {.texts = !takes_words_,
                      .words = takes_words_,
                      .context = static_cast<size_t>(view_.info.context)},
                     spool);
  Progress progress(std::move(label));
  const int64_t inputs = vectors_.shape().inputs;
  int64_t records = 0;
  while (true) {
    EMBANK_ASSIGN_OR_RETURN(const std::optional<Chunk> chunk, reader.Next(/*scale=*/4));
    if (!chunk) break;
    const int64_t first = std::exchange(records, records + std::ssize(chunk->records));
    if (records > inputs || records == first) continue;
    EMBANK_RETURN_IF_ERROR(visit(*chunk, first));
    progress.Update(static_cast<double>(records) / static_cast<double>(inputs), records,
                    DescribeInputs);
  }
  if (records == inputs) return absl::OkStatus();
  for (const std::string& warning : reader.Warnings()) progress.Tell("warning: " + warning);
  return Invalid(
      vectors_.path().string(), " has vectors for ", inputs, " inputs, and ",
      corpus_.files.size() == 1 ? corpus_.files.front().string() + " has " : "the files have ",
      records, " records. Nothing was imported.");
}

absl::StatusOr<size_t> ImportRun::Check(DatasetSpool* spool) {
  EMBANK_RETURN_IF_ERROR(CheckShape(vectors_, view_.info.format));
  SampleCheck sample;
  const auto offer = [&](const Chunk& chunk, int64_t first) -> absl::Status {
    EMBANK_ASSIGN_OR_RETURN(auto values, vectors_.Read(first, std::ssize(chunk.records)));
    auto input = (takes_words_ ? chunk.words : chunk.texts).begin();
    for (size_t index = 0; index < values.size(); ++index) {
      const Chunk::RecordInfo& record = chunk.records[index];
      const auto location = [&] { return chunk.Location(record); };
      if (!record.fault.ok()) {
        EMBANK_RETURN_IF_ERROR(corpus_.CheckMaySkip(Within(location(), record.fault)));
        continue;
      }
      const Input& own = *input++;
      if (IsLeftOut(values[index], view_.info.format, own)) continue;
      std::string given = std::move(values[index]).value_or("");
      if (given.size() > kMostImportedBytes) {
        return Invalid(location(), ": its vectors take ", FormatBytes(given.size()),
                       " in float32, and an import takes at most ", FormatBytes(kMostImportedBytes),
                       " for one input. Compute them with `embank encode`.");
      }
      sample.Offer(own, std::move(given), location);
    }
    return absl::OkStatus();
  };
  EMBANK_RETURN_IF_ERROR(ForEachChunk("checking", spool, offer));
  return sample.Run(vectors_, checker_);
}

absl::Status ImportRun::Send(AdminClient::Write<v1::ImportRequest> write) {
  left_out_ = 0;
  v1::ImportRequest request;
  size_t bytes = 0;
  const auto send = [&](const Chunk& chunk, int64_t first) {
    v1::ImportRequest added;
    EMBANK_RETURN_IF_ERROR(AddChunk(chunk, first, added));
    for (int index = 0; index < added.inputs_size(); ++index) {
      bytes += added.inputs(index).ByteSizeLong() + added.entries(index).ByteSizeLong();
      request.add_inputs()->Swap(added.mutable_inputs(index));
      request.add_entries()->Swap(added.mutable_entries(index));
      if (bytes < kImportMessageBytes) continue;
      EMBANK_RETURN_IF_ERROR(write(request));
      request.Clear();
      bytes = 0;
    }
    return absl::OkStatus();
  };
  EMBANK_RETURN_IF_ERROR(ForEachChunk("importing", nullptr, send));
  return write(request);
}

absl::Status ImportRun::AddChunk(const Chunk& chunk, int64_t first, v1::ImportRequest& request) {
  const RowFormat& format = view_.info.format;
  const std::string prompt = ValueOf(lines_, "prompt");
  EMBANK_ASSIGN_OR_RETURN(auto values, vectors_.Read(first, std::ssize(chunk.records)));
  std::vector<Input> to_tokenize;
  std::vector<v1::PlainEntry*> their_entries;
  std::vector<std::string> their_locations;
  auto input = (takes_words_ ? chunk.words : chunk.texts).begin();
  for (size_t index = 0; index < values.size(); ++index) {
    const Chunk::RecordInfo& record = chunk.records[index];
    const Input* const own = record.fault.ok() ? &*input++ : nullptr;
    v1::Input& sent = *request.add_inputs();  // Even so, that the daemon's errors count records.
    v1::PlainEntry& entry = *request.add_entries();
    if (own == nullptr || IsLeftOut(values[index], format, *own)) {
      entry.set_is_missing(true);
      ++left_out_;
      continue;
    }
    if (const absl::Status fault = CheckInput(*own); !fault.ok())
      return Within(chunk.Location(record), fault);
    sent = ToProto(*own);
    entry.set_values(std::move(values[index]).value_or(""));
    entry.set_rows(entry.values().size() / sizeof(float) / format.width);
    // An entry also tells whether it was truncated, and at token level what its tokens are.
    if (format.level == Level::kToken ||
        (format.level == Level::kSentence && max_tokens_ > 0 &&
         (ValueOf(lines_, "worker") == kPythonWorker || MayBeLonger(*own, prompt, max_tokens_)))) {
      to_tokenize.push_back(*own);
      their_entries.push_back(&entry);
      their_locations.push_back(chunk.Location(record));
    }
  }
  return to_tokenize.empty() ? absl::OkStatus()
                             : AddTokens(to_tokenize, their_entries, their_locations);
}

absl::Status ImportRun::AddTokens(std::span<const Input> inputs,
                                  std::span<v1::PlainEntry* const> entries,
                                  std::span<const std::string> locations) {
  ViewOptions options = view_.options;
  options.tokens_only = true;
  EMBANK_ASSIGN_OR_RETURN(const RemoteView tokens, checker_.MakeView(std::move(options)));
  EMBANK_ASSIGN_OR_RETURN(const std::vector<Batch> batches, checker_.Get({&tokens, 1}, inputs, {}));
  for (size_t index = 0; index < inputs.size(); ++index) {
    EMBANK_ASSIGN_OR_RETURN(const Entry found,
                            Within(locations[index], batches.front().outcomes[index].entry));
    v1::PlainEntry& entry = *entries[index];
    entry.set_truncated(found.truncated);
    token_bytes_ += found.rows * found.format.BytesPerRow();
    if (view_.info.format.level != Level::kToken) continue;
    if (found.rows != entry.rows()) {
      return Invalid(locations[index], ": it has ", found.rows, " tokens, and ",
                     vectors_.path().string(), " has ", entry.rows(), " rows for it.");
    }
    entry.set_token_ids(found.columns[kTokenIds]);
    entry.set_offsets(found.columns[kOffsets]);
    entry.set_word_ids(found.columns[kWordIds]);
    entry.set_type_ids(found.columns[kTypeIds]);
  }
  if (token_bytes_ < kMostTokenBytes) return absl::OkStatus();
  token_bytes_ = 0;
  v1::RemoveRequest request;
  request.add_views(tokens.info.id);
  return checker_.Administer(
      [&](const AdminClient& admin) { return admin.Remove(request).status(); });
}

}  // namespace embank
