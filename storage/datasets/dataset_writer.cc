#include "storage/datasets/dataset_writer.h"

#include "absl/strings/ascii.h"
#include "base/bytes.h"
#include "base/status.h"
#include "storage/rocks/database.h"

namespace embank {
namespace {

constexpr size_t kSectionBufferBytes = 256 << 10;

uint32_t CountWords(std::string_view text) {
  uint32_t words = 0;
  for (bool follows_space = true; const char letter : text) {
    const bool is_space = absl::ascii_isspace(letter);
    words += follows_space && !is_space ? 1 : 0;
    follows_space = is_space;
  }
  return words;
}

// Adds the row's forms to `forms`.
RowHead Describe(const DatasetRow& row, std::set<std::string>& forms) {
  const auto* sentence = std::get_if<WordsInContext>(&row.input);
  RowHead head{.key = sentence == nullptr ? InputKey(row.input) : InputKey(sentence->words)};
  if (const auto* text = std::get_if<std::string>(&row.input)) {
    forms.insert("text");
    if (!row.words.empty()) forms.insert("words");
    head.is_text = 1;
    head.words = row.words.empty() ? CountWords(*text) : row.words.size();
  } else if (const auto* pair = std::get_if<TextPair>(&row.input)) {
    forms.insert("pair");
    head.words = CountWords(pair->first) + CountWords(pair->second);
  } else if (const auto* tokens = std::get_if<TokenIds>(&row.input)) {
    forms.insert("token_ids");
    head.words = tokens->ids.size();
  } else {
    forms.insert("words");
    head.words = OwnWords(row.input)->size();
  }
  return head;
}

}  // namespace

absl::StatusOr<std::unique_ptr<DatasetWriter>> DatasetWriter::Create(const fs::path& folder,
                                                                     const Database& database,
                                                                     const DatasetHeader& header) {
  EMBANK_RETURN_IF_ERROR(database.CheckRoom());
  EMBANK_RETURN_IF_ERROR(CreateDirectories(folder));
  EMBANK_ASSIGN_OR_RETURN(PendingFile inputs, PendingFile::Create(folder / "inputs"));
  EMBANK_ASSIGN_OR_RETURN(PendingFile heads, PendingFile::Create(folder / "heads"));
  EMBANK_ASSIGN_OR_RETURN(PendingFile index, PendingFile::Create(folder / "index"));
  return std::unique_ptr<DatasetWriter>(
      new DatasetWriter(database, header, std::move(inputs), std::move(heads), std::move(index)));
}

DatasetWriter::DatasetWriter(const Database& database, const DatasetHeader& header,
                             PendingFile inputs, PendingFile heads, PendingFile index)
    : database_(database),
      footer_{.header = header},
      inputs_{std::move(inputs)},
      heads_{std::move(heads)},
      index_{std::move(index)} {
  digest_.Add(EncodeFooter(footer_));
  AppendNumber<uint64_t>(index_.unwritten, 0);
}

absl::Status DatasetWriter::Add(const DatasetRow& row) {
  RowHead head = Describe(row, footer_.forms);
  head.input_offset = inputs_.size();
  const size_t input_start = inputs_.unwritten.size();
  AppendInput(row, inputs_.unwritten);
  digest_.Add(std::string_view(inputs_.unwritten).substr(input_start)).Add(row.cells);
  Seal(inputs_.unwritten, input_start, head.input_offset);
  head.input_bytes = inputs_.size() - head.input_offset;

  const size_t head_start = heads_.unwritten.size();
  AppendNumber(heads_.unwritten, head);
  heads_.unwritten += row.cells;
  Seal(heads_.unwritten, head_start, footer_.rows++);
  AppendNumber<uint64_t>(index_.unwritten, heads_.size());
  for (Section* section : {&inputs_, &heads_, &index_})
    EMBANK_RETURN_IF_ERROR(Flush(*section, kSectionBufferBytes));
  return absl::OkStatus();
}

absl::Status DatasetWriter::Flush(Section& section, size_t least_bytes) const {
  if (section.unwritten.size() < least_bytes) return absl::OkStatus();
  EMBANK_RETURN_IF_ERROR(database_.AwaitRoom(section.unwritten.size()));
  EMBANK_RETURN_IF_ERROR(section.file.Append(section.unwritten));
  section.written += section.unwritten.size();
  section.unwritten.clear();
  return absl::OkStatus();
}

absl::Status DatasetWriter::Finish() {
  footer_.id = Hex(std::span<const char>(digest_.Finish()).first(sizeof(Key)));
  footer_.heads_offset = inputs_.size();
  footer_.index_offset = footer_.heads_offset + heads_.size();
  const uint64_t footer_offset = footer_.index_offset + index_.size();
  const size_t footer_start = index_.unwritten.size();
  index_.unwritten += EncodeFooter(footer_);
  Seal(index_.unwritten, footer_start, footer_offset);
  AppendNumber(index_.unwritten, footer_offset);

  EMBANK_RETURN_IF_ERROR(Flush(inputs_, 0));
  for (Section* section : {&heads_, &index_}) {
    EMBANK_RETURN_IF_ERROR(Flush(*section, 0));
    EMBANK_RETURN_IF_ERROR(database_.AwaitRoom(section->size() / 2));  // It asks for twice that.
    EMBANK_RETURN_IF_ERROR(inputs_.file.AppendContentsOf(section->file));
  }
  return inputs_.file.Sync();
}

}  // namespace embank
