#include "server/datasets/import.h"

#include <utility>

#include "base/status.h"
#include "proto/convert.h"
#include "server/datasets/definition.h"
#include "server/datasets/selection.h"
#include "storage/datasets/entry_import.h"

namespace embank {
namespace {

absl::StatusOr<EntryImport::Record> MakeRecord(const BoundView& bound, const v1::Input& message,
                                               const v1::PlainEntry& plain) {
  EMBANK_RETURN_IF_ERROR(CheckKnownFields(plain));
  EMBANK_ASSIGN_OR_RETURN(Input input, FromProto(message));
  if (std::optional<Input> trimmed = TrimContext(input, bound.view)) input = *std::move(trimmed);
  EMBANK_RETURN_IF_ERROR(CheckInputFor(bound, input));
  EMBANK_RETURN_IF_ERROR(RefusePadding(input, bound));
  const RowFormat& format = bound.view.format;
  if (const size_t rows = bound.view.RowsOf(input).value_or(plain.rows()); rows != plain.rows())
    return Invalid("it has ", plain.rows(), " rows of vectors, and should have ", rows, ".");
  EMBANK_RETURN_IF_ERROR(format.CheckRows(plain.rows()));
  if (plain.values().size() != size_t{plain.rows()} * format.width * sizeof(float))
    return Invalid("its rows do not have the view's ", format.width, " values.");
  PerColumn<std::string> columns;
  columns[kTokenIds] = plain.token_ids();
  columns[kOffsets] = plain.offsets();
  columns[kWordIds] = plain.word_ids();
  columns[kTypeIds] = plain.type_ids();
  RoundValues(plain.values(), format, columns);
  Entry entry{.format = format, .rows = plain.rows(), .truncated = plain.truncated()};
  entry.Adopt(std::move(columns));
  return EntryImport::MakeRecord(bound.id, InputKey(input), entry);
}

// `position` counts the inputs so far.
absl::Status AddEntries(const BoundView& bound, const v1::ImportRequest& request, int64_t& position,
                        EntryImport& import) {
  if (request.inputs_size() != request.entries_size())
    return Invalid("a message must have one entry for each input.");
  std::vector<EntryImport::Record> records;
  for (int index = 0; index < request.inputs_size(); ++index, ++position) {
    if (request.entries(index).is_missing()) continue;
    absl::StatusOr<EntryImport::Record> record =
        MakeRecord(bound, request.inputs(index), request.entries(index));
    if (!record.ok()) return Within(absl::StrCat("input ", position), record.status());
    records.push_back(*std::move(record));
  }
  return import.Add(bound.id, records);
}

}  // namespace

absl::StatusOr<v1::ImportResponse> Import(Bank& bank,
                                          const std::function<bool(v1::ImportRequest*)>& read,
                                          const IsCancelled& cancelled) {
  if (bank.is_replica()) {
    return absl::FailedPreconditionError(
        "this daemon is a read-only replica. Give it a --store to import vectors.");
  }
  v1::ImportRequest request;
  if (!read(&request)) return EndedEarly();
  EMBANK_ASSIGN_OR_RETURN(const BoundView bound, bank.Resolve(request.view(), Access::kOwner));
  EMBANK_ASSIGN_OR_RETURN(const std::unique_ptr import,
                          EntryImport::Start(bank.store(), cancelled));
  Definition definition(bank.store(), /*is_replica=*/false);
  for (int64_t position = 0;;) {
    EMBANK_RETURN_IF_ERROR(CheckKnownFields(request));
    EMBANK_RETURN_IF_ERROR(AddEntries(bound, request, position, *import));
    if (request.has_dataset()) EMBANK_RETURN_IF_ERROR(definition.AddRows(request.dataset()));
    if (request.is_last()) break;
    if (!read(&request)) return EndedEarly();
  }
  EMBANK_ASSIGN_OR_RETURN(const DatasetPtr dataset, import->Commit(definition.draft()));
  v1::ImportResponse response;
  response.set_added(import->counts().added);
  response.set_kept(import->counts().equal + import->counts().conflicts);
  if (dataset != nullptr) *response.mutable_dataset() = Describe(*dataset);
  return response;
}

}  // namespace embank
