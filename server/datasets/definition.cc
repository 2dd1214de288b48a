#include "server/datasets/definition.h"

#include <utility>

#include "base/status.h"
#include "base/text.h"
#include "proto/convert.h"
#include "proto/dataset_convert.h"
#include "server/datasets/selection.h"

namespace embank {
namespace {

absl::Status CheckCounts(const v1::DefineDatasetRequest& request, size_t rows, size_t columns) {
  if (!request.inputs().empty() && !request.texts().empty())
    return Invalid("a request takes inputs or texts, and not both.");
  if (rows > kMaxRequestInputs)
    return Invalid("a message takes at most ", kMaxRequestInputs, " inputs. Split it.");
  for (const size_t count :
       {request.continues().size(), static_cast<size_t>(request.words_size())}) {
    if (count != 0 && count != rows)
      return Invalid("words and continues must each be empty, or have one item for each input.");
  }
  if (std::cmp_equal(request.columns_size(), columns) || (rows == 0 && request.columns().empty()))
    return absl::OkStatus();
  return Invalid("the data set has ", columns, " columns, and a message has ",
                 request.columns_size(), ".");
}

absl::StatusOr<DatasetRow> MakeRow(const v1::DefineDatasetRequest& request, int index,
                                   std::string cells) {
  if (cells.size() > kMaxCellsBytes)
    return Invalid("its columns are larger than the limit of ", FormatBytes(kMaxCellsBytes), ".");
  DatasetRow row{
      .continues_document = !request.continues().empty() && request.continues()[index] != 0,
      .cells = std::move(cells)};
  EMBANK_ASSIGN_OR_RETURN(row.input, request.texts().empty() ? FromProto(request.inputs(index))
                                                             : Input(request.texts(index)));
  EMBANK_RETURN_IF_ERROR(CheckInput(row.input));
  if (request.words().empty() || !std::holds_alternative<std::string>(row.input)) return row;
  row.words.assign(request.words(index).words().begin(), request.words(index).words().end());
  EMBANK_RETURN_IF_ERROR(CheckInput(row.words));
  return row;
}

}  // namespace

absl::Status Definition::Start(const v1::DatasetHeader& message) {
  DatasetHeader header{.has_documents = message.has_documents(),
                       .context_limit = message.context_limit()};
  for (const v1::DatasetColumn& column : message.columns()) {
    EMBANK_ASSIGN_OR_RETURN(header.columns.emplace_back(), FromProto(column));
  }
  EMBANK_ASSIGN_OR_RETURN(
      draft_, DatasetDraft::Start(store_, message.name(), std::move(header), is_replica_));
  return absl::OkStatus();
}

absl::Status Definition::AddRows(const v1::DefineDatasetRequest& request) {
  EMBANK_RETURN_IF_ERROR(CheckKnownFields(request, request.header()));
  if (request.has_header() == draft_.has_value())
    return Invalid("the first message of a definition has its header, and no other does.");
  if (!draft_) EMBANK_RETURN_IF_ERROR(Start(request.header()));
  DatasetDraft& draft = *this->draft();
  const std::vector<DatasetColumn>& columns = draft.header().columns;
  const int rows = request.inputs_size() + request.texts_size();
  EMBANK_RETURN_IF_ERROR(CheckCounts(request, rows, columns.size()));
  std::vector<ColumnData> data;
  for (const v1::ColumnData& column : request.columns()) {
    EMBANK_RETURN_IF_ERROR(CheckKnownFields(column));
    data.push_back(FromProto(column));
  }
  data.resize(columns.size());
  EMBANK_ASSIGN_OR_RETURN(std::vector<std::string> cells, SplitIntoRows(columns, data, rows));
  for (int index = 0; index < rows; ++index) {
    const absl::StatusOr<DatasetRow> row = MakeRow(request, index, std::move(cells[index]));
    if (!row.ok()) return Within(absl::StrCat("input ", draft.rows()), row.status());
    EMBANK_RETURN_IF_ERROR(draft.Add(*row));
  }
  return absl::OkStatus();
}

absl::StatusOr<v1::DefineDatasetResponse> Definition::Take(
    const v1::DefineDatasetRequest& request) {
  EMBANK_RETURN_IF_ERROR(AddRows(request));
  v1::DefineDatasetResponse response;
  if (!request.is_last()) return response;
  // The entries that were stored before it then outlast a power cut with it.
  if (!is_replica_) store_.Sync().IgnoreError();
  EMBANK_ASSIGN_OR_RETURN(const DatasetPtr dataset, draft()->Publish());
  *response.mutable_dataset() = Describe(*dataset);
  return response;
}

}  // namespace embank
