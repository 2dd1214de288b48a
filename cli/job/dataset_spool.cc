#include "cli/job/dataset_spool.h"

#include "absl/strings/str_join.h"
#include "base/status.h"
#include "base/text.h"
#include "proto/convert.h"
#include "proto/dataset_convert.h"

namespace embank {
namespace {

constexpr size_t kPartBytes = 1 << 20;
constexpr int kPartRows = 8192;

// No less than a row's cells take, whichever types they get.
size_t MostCellsBytes(std::span<const Field> fields) {
  size_t bytes = 0;
  for (const Field& field : fields) {
    bytes += 1 + sizeof(int64_t);
    for (const std::string& item : field.items)
      bytes += std::max(sizeof(int64_t), sizeof(uint32_t) + item.size());
  }
  return bytes;
}

absl::Status CheckForDataset(const Record& record) {
  EMBANK_RETURN_IF_ERROR(CheckInput(*record.input));
  if (record.words) EMBANK_RETURN_IF_ERROR(CheckInput(*record.words));
  if (MostCellsBytes(record.kept) > kMaxCellsBytes)
    return Invalid("its kept columns are larger than the limit of ", FormatBytes(kMaxCellsBytes),
                   ".");
  for (const Field& field : record.kept) {
    for (const std::string& item : field.items)
      EMBANK_RETURN_IF_ERROR(Within("a kept column", CheckUtf8(item)));
  }
  return absl::OkStatus();
}

}  // namespace

void ScreenForDataset(Record& record) {
  if (!record.input.ok()) return;
  if (const absl::Status fault = CheckForDataset(record); !fault.ok()) {
    record.input = fault;
    record.words.reset();
  }
}

absl::StatusOr<std::unique_ptr<DatasetSpool>> DatasetSpool::Create(DatasetPlan plan,
                                                                   const fs::path& folder) {
  EMBANK_ASSIGN_OR_RETURN(PendingFile file, PendingFile::Create(folder / "dataset"));
  return std::unique_ptr<DatasetSpool>(new DatasetSpool(std::move(plan), std::move(file)));
}

absl::Status DatasetSpool::Add(const Record& record, bool starts_file) {
  follows_border_ |= starts_file || record.starts_document;
  if (!record.input.ok()) return absl::OkStatus();
  for (size_t column = 0; column < guesses_.size(); ++column) {
    if (const absl::Status status = guesses_[column].Add(record.kept[column]); !status.ok())
      return Within(absl::StrCat("column ", Quote(plan_.columns[column])), status);
    GatherField(record.kept[column], gathered_[column]);
  }
  *part_.mutable_continues() += std::exchange(follows_border_, false) ? '\0' : '\1';
  const Input& input = *record.input;
  if (plan_.has_words) {
    *part_.add_inputs() = ToProto(record.words ? *record.words : WordsOf(input).value_or(input));
  } else {
    *part_.add_inputs() = ToProto(input);
    if (record.words) {
      while (part_.words_size() + 1 < part_.inputs_size()) part_.add_words();
      *part_.add_words() = ToProto(*record.words).words();
    }
  }
  part_bytes_ += InputBytes(input) + MostCellsBytes(record.kept);
  return part_bytes_ < kPartBytes && part_.inputs_size() < kPartRows ? absl::OkStatus()
                                                                     : WritePart();
}

absl::Status DatasetSpool::WritePart() {
  while (!part_.words().empty() && part_.words_size() < part_.inputs_size()) part_.add_words();
  for (ColumnData& column : gathered_) *part_.add_columns() = ToProto(std::exchange(column, {}), 0);
  const std::string bytes = part_.SerializeAsString();
  part_.Clear();
  part_bytes_ = 0;
  part_sizes_.push_back(bytes.size());
  return file_.Append(bytes);
}

absl::Status DatasetSpool::Send(absl::FunctionRef<absl::Status(v1::DefineDatasetRequest&)> send) {
  if (!part_.inputs().empty()) EMBANK_RETURN_IF_ERROR(WritePart());
  v1::DefineDatasetRequest message;
  message.mutable_header()->set_name(plan_.name);
  message.mutable_header()->set_has_documents(true);
  std::vector<DatasetColumn> columns;
  for (const ColumnGuess& guess : guesses_) {
    columns.push_back(guess.Result(plan_.columns[columns.size()]));
    *message.mutable_header()->add_columns() = ToProto(columns.back());
  }
  EMBANK_RETURN_IF_ERROR(send(message));
  for (uint64_t offset = 0; const size_t size : part_sizes_) {
    std::string bytes(size, '\0');
    EMBANK_RETURN_IF_ERROR(file_.ReadBack(std::exchange(offset, offset + size), bytes));
    if (!message.ParseFromString(bytes)) return absl::DataLossError("a temporary file is damaged.");
    for (size_t index = 0; v1::ColumnData& column : *message.mutable_columns()) {
      column = ToProto(ConvertGathered(FromProto(column), columns[index]), index);
      ++index;
    }
    EMBANK_RETURN_IF_ERROR(send(message));
  }
  message.Clear();
  message.set_is_last(true);
  return send(message);
}

std::string DescribeDataset(const v1::Dataset& dataset) {
  const auto append = [](std::string* out, const v1::DatasetColumn& column) {
    absl::StrAppend(out, Printable(column.name()), " (", column.is_list() ? "list of " : "",
                    Name(static_cast<ColumnType>(column.type())),
                    column.has_nulls() ? ", with nulls)" : ")");
  };
  return absl::StrCat("data set ", dataset.name(), ": ", FormatCount(dataset.rows(), "input"),
                      dataset.columns().empty() ? "" : "; columns ",
                      absl::StrJoin(dataset.columns(), ", ", append));
}

}  // namespace embank
