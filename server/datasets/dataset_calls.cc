#include "server/datasets/dataset_calls.h"

#include <algorithm>
#include <utility>

#include "base/bytes.h"
#include "base/status.h"
#include "base/text.h"
#include "proto/convert.h"
#include "server/datasets/selection.h"
#include "storage/datasets/datasets.h"
#include "storage/datasets/view_inputs.h"

namespace embank {
namespace {

constexpr size_t kRowsReplyBytes = 2 << 20;

absl::StatusOr<std::vector<ViewId>> FindViews(const Store& store,
                                              const v1::ReadInputsRequest& request) {
  if (std::cmp_greater(request.views_size(), kMaxRequestViews))
    return Invalid("a request takes at most ", kMaxRequestViews, " views.");
  std::vector<ViewId> views;
  for (const std::string& id : request.views()) {
    const std::optional<Key> hash = KeyFromHex(id);
    if (!hash || views.emplace_back(store.IdOf(*hash)).canonical_text.empty())
      return absl::NotFoundError(absl::StrCat("the store has no view ", Quote(id), "."));
  }
  return views;
}

absl::StatusOr<v1::PlainEntry> ReadPlainEntry(const Store& store, const ViewId& view,
                                              const Key& input) {
  const absl::StatusOr<Entry> entry = store.Find(view, input);
  v1::PlainEntry plain;
  plain.set_is_missing(absl::IsNotFound(entry.status()) || absl::IsDataLoss(entry.status()));
  if (plain.is_missing()) return plain;
  EMBANK_RETURN_IF_ERROR(entry.status());
  plain.set_rows(entry->rows);
  plain.set_truncated(entry->truncated);
  entry->AppendValues(DType::kFloat32, *plain.mutable_values());
  return plain;
}

absl::Status AddCoverage(const Datasets& datasets, const Dataset& dataset,
                         const Store::ShouldStop& stop, v1::StoredDataset& stored) {
  EMBANK_ASSIGN_OR_RETURN(const auto views, datasets.Cover(dataset, stop));
  for (const auto& [view, coverage] : views) {
    v1::DatasetCoverage& added = *stored.add_views();
    added.set_view(Hex(view));
    added.set_rows(coverage.rows);
    added.set_bytes(coverage.bytes);
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<v1::ListDatasetsResponse> ListDatasets(Store& store,
                                                      const v1::ListDatasetsRequest& request) {
  EMBANK_RETURN_IF_ERROR(CheckKnownFields(request));
  EMBANK_ASSIGN_OR_RETURN(const std::vector<ListedDataset> listed, Datasets(store).List());
  v1::ListDatasetsResponse response;
  for (const ListedDataset& each : listed) {
    if (!each.file.is_replaced) response.add_names(each.file.name);
  }
  std::ranges::sort(*response.mutable_names());
  return response;
}

absl::StatusOr<v1::ReadDatasetResponse> ReadDataset(Store& store,
                                                    const v1::ReadDatasetRequest& request) {
  EMBANK_RETURN_IF_ERROR(CheckKnownFields(request));
  EMBANK_ASSIGN_OR_RETURN(const Selection selection, Selection::Resolve(store, request.rows()));
  v1::ReadDatasetResponse response;
  *response.mutable_dataset() = Describe(*selection.dataset);
  ColumnGatherer columns(selection);
  const auto add = [&](int64_t /*position*/, const RowHead& head, std::string_view cells) {
    if (columns.bytes() >= kRowsReplyBytes) return absl::OutOfRangeError("");
    columns.Add(cells);
    if (request.with_lengths()) AppendNumber<uint32_t>(*response.mutable_lengths(), head.words);
    response.set_rows(response.rows() + 1);
    return absl::OkStatus();
  };
  const absl::Status status = selection.dataset->ForEachHead(selection.positions, add);
  if (!absl::IsOutOfRange(status)) EMBANK_RETURN_IF_ERROR(status);
  for (v1::ColumnData& column : columns.Take()) *response.add_columns() = std::move(column);
  return response;
}

absl::StatusOr<v1::ReadInputsResponse> ReadInputs(Store& store,
                                                  const v1::ReadInputsRequest& request) {
  EMBANK_RETURN_IF_ERROR(CheckKnownFields(request));
  EMBANK_ASSIGN_OR_RETURN(const Selection selection, Selection::Resolve(store, request.rows()));
  EMBANK_ASSIGN_OR_RETURN(const std::vector<ViewId> views, FindViews(store, request));
  std::vector<InputRule> rules;
  for (const ViewId& view : views) {
    EMBANK_RETURN_IF_ERROR(
        CheckContext(*selection.dataset, rules.emplace_back(InputRule::Of(view.canonical_text))));
  }
  if (request.context() < 0) return Invalid("context can't be negative.");
  const InputRule with_context{.context = request.context()};
  EMBANK_RETURN_IF_ERROR(CheckContext(*selection.dataset, with_context));
  v1::ReadInputsResponse response;
  ColumnGatherer columns(selection);
  for (size_t bytes = 0; const int64_t position : selection.positions) {
    EMBANK_ASSIGN_OR_RETURN(const DatasetRow row, selection.dataset->ReadRow(position));
    EMBANK_ASSIGN_OR_RETURN(const Input input,
                            OwnWords(row.input) != nullptr
                                ? InputAt(*selection.dataset, position, with_context)
                                : row.input);
    bytes += (*response.add_inputs() = ToProto(input)).ByteSizeLong();
    response.add_words()->mutable_words()->Assign(row.words.begin(), row.words.end());
    columns.Add(row.cells);
    for (size_t view = 0; view < views.size(); ++view) {
      EMBANK_ASSIGN_OR_RETURN(const std::vector<Key> key,
                              KeysAt(*selection.dataset, {&position, 1}, rules[view]));
      v1::PlainEntry& entry = *response.add_entries();
      EMBANK_ASSIGN_OR_RETURN(entry, ReadPlainEntry(store, views[view], key.front()));
      bytes += entry.values().size();
    }
    if (bytes + columns.bytes() >= kRowsReplyBytes) break;
  }
  for (v1::ColumnData& column : columns.Take()) *response.add_columns() = std::move(column);
  return response;
}

absl::Status AddDatasets(Store& store, const v1::ListRequest& request, bool is_replica,
                         const Store::ShouldStop& stop, v1::ListResponse& response) {
  const Datasets datasets(store);
  const std::string& only = request.dataset();
  DatasetPtr asked;
  if (!only.empty()) {
    EMBANK_ASSIGN_OR_RETURN(asked, datasets.Find(only));
  }
  EMBANK_ASSIGN_OR_RETURN(const std::vector<ListedDataset> listed, datasets.List());
  for (const auto& [file, is_in_base] : listed) {
    if (asked != nullptr && file.dataset.value_or(nullptr) != asked) continue;
    v1::StoredDataset& stored = *response.add_datasets();
    stored.mutable_dataset()->set_name(file.name);
    stored.set_bytes(file.bytes);
    stored.set_replaced(file.is_replaced);
    stored.set_in_base(is_in_base && !is_replica);
    absl::Status status = file.dataset.status();
    if (status.ok() && (asked != nullptr || !(request.omit_entries() || file.is_replaced))) {
      status = AddCoverage(datasets, **file.dataset, stop, stored);
      if (!absl::IsDataLoss(status) || asked != nullptr) EMBANK_RETURN_IF_ERROR(status);
    }
    stored.set_error(ScrubUtf8(status.message()));
    if (!status.ok()) continue;
    *stored.mutable_dataset() = Describe(**file.dataset);
    for (const std::string& form : (*file.dataset)->forms()) stored.add_forms(form);
  }
  return absl::OkStatus();
}

}  // namespace embank
