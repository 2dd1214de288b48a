#include "cli/job/parquet_export.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>

#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "base/bytes.h"
#include "base/status.h"
#include "base/view.h"
#include "cli/job/progress.h"
#include "corpus/parquet/table_writer.h"
#include "proto/dataset_convert.h"

namespace embank {
namespace {

enum class InputPart : uint8_t { kText, kWords, kFirst, kSecond, kIds, kTypeIds };

struct InputColumn {
  std::string_view form;
  InputPart part;
  std::string_view name;  // One by which `embank encode` finds it, if there is any.
  ColumnType type;
  bool is_list;
};
constexpr auto kInputColumns = std::to_array<InputColumn>(
    {{"text", InputPart::kText, "text", ColumnType::kText, false},
     {"words", InputPart::kWords, "tokens", ColumnType::kText, true},
     {"pair", InputPart::kFirst, "text1", ColumnType::kText, false},
     {"pair", InputPart::kSecond, "text2", ColumnType::kText, false},
     {"token_ids", InputPart::kIds, "input_ids", ColumnType::kInt64, true},
     {"token_ids", InputPart::kTypeIds, "token_type_ids", ColumnType::kInt64, true}});

void AppendPart(InputPart part, const v1::Input& input, const v1::Words& words_of_text,
                ColumnData& data) {
  bool is_there = true;
  if (part == InputPart::kText) {
    is_there = input.has_text();
    data.AddText(input.text());
  } else if (part == InputPart::kWords) {
    const auto& words = (input.has_words() ? input.words() : words_of_text).words();
    is_there = input.has_words() || !words.empty();
    AppendNumber<uint32_t>(data.list_lengths, words.size());
    for (const std::string& word : words) data.AddText(word);
  } else if (part == InputPart::kFirst || part == InputPart::kSecond) {
    is_there = input.has_pair();
    data.AddText(part == InputPart::kFirst ? input.pair().first() : input.pair().second());
  } else {
    const v1::TokenIds& tokens = input.token_ids();
    const auto& ids = part == InputPart::kIds ? tokens.ids() : tokens.type_ids();
    is_there = input.has_token_ids();
    AppendNumber<uint32_t>(data.list_lengths, tokens.ids_size());
    for (int i = 0; i < tokens.ids_size(); ++i)
      AppendNumber<int64_t>(data.values, i < ids.size() ? ids[i] : 0);
  }
  data.nulls += is_there ? '\0' : '\1';
}

absl::StatusOr<RowFormat> FormatOf(const v1::StoredView& view) {
  const ViewLines lines = ParseCanonicalText(view.canonical_text());
  const std::optional<Level> level = FromName<Level>(ValueOf(lines, "level"));
  uint32_t width = 0;
  if (!level || !absl::SimpleAtoi(ValueOf(lines, "width"), &width) || width == 0)
    return Invalid("the view ", view.id(), " has no vectors that this version can write.");
  return RowFormat{.level = *level, .width = width};
}

nlohmann::ordered_json NoteOn(const CoveringView& covering, const std::string& column) {
  const v1::StoredModel& model = *covering.model;
  const auto& names = model.names().empty() ? model.earlier_names() : model.names();
  nlohmann::ordered_json options;
  for (const auto& [name, value] : ParseCanonicalText(covering.view->canonical_text()))
    options[name] = value;
  return {{"column", column},
          {"id", covering.view->id()},
          {"model_names", std::vector(names.begin(), names.end())},
          {"options", options}};
}

// The columns of the file: the inputs, then the data set's own, then each view's.
struct Layout {
  static absl::StatusOr<Layout> Of(const v1::StoredDataset& stored,
                                   std::span<const CoveringView> views);

  void Append(const v1::ReadInputsResponse& rows, std::span<ColumnData> data) const;

  std::vector<InputPart> parts;
  std::vector<RowFormat> formats;
  std::vector<TableColumn> columns;
  std::string note;
};

absl::StatusOr<Layout> Layout::Of(const v1::StoredDataset& stored,
                                  std::span<const CoveringView> views) {
  Layout layout;
  // The data set's own columns keep their names.
  std::set<std::string> names;
  for (const v1::DatasetColumn& column : stored.dataset().columns()) names.insert(column.name());
  const auto add = [&](TableColumn added) {
    while (!names.insert(added.column.name).second) added.column.name.insert(0, "_");
    layout.columns.push_back(std::move(added));
  };
  for (const auto& [form, part, name, type, is_list] : kInputColumns) {
    const bool is_only_column = stored.forms().empty() && part == InputPart::kText;
    if (std::ranges::count(stored.forms(), form) == 0 && !is_only_column) continue;
    layout.parts.push_back(part);
    add({{.name = std::string(name), .type = type, .is_list = is_list, .has_nulls = true}});
  }
  for (const v1::DatasetColumn& column : stored.dataset().columns()) {
    EMBANK_ASSIGN_OR_RETURN(layout.columns.emplace_back().column, FromProto(column));
  }
  nlohmann::ordered_json note = {{"dataset", stored.dataset().name()},
                                 {"id", stored.dataset().id()},
                                 {"views", nlohmann::ordered_json::array()}};
  for (const CoveringView& covering : views) {
    EMBANK_ASSIGN_OR_RETURN(layout.formats.emplace_back(), FormatOf(*covering.view));
    const size_t first = layout.columns.size();
    const std::string suffix = views.size() > 1 ? "_" + covering.view->id().substr(0, 12) : "";
    for (TableColumn& column : VectorColumns(layout.formats.back(), suffix)) add(std::move(column));
    note["views"].push_back(NoteOn(covering, layout.columns[first].column.name));
  }
  layout.note = note.dump();
  return layout;
}

void Layout::Append(const v1::ReadInputsResponse& rows, std::span<ColumnData> data) const {
  size_t column = 0;
  for (; column < parts.size(); ++column) {
    for (int row = 0; row < rows.inputs_size(); ++row)
      AppendPart(parts[column], rows.inputs(row), rows.words(row), data[column]);
  }
  for (const v1::ColumnData& own : rows.columns()) data[column++].Append(FromProto(own));
  for (size_t view = 0; view < formats.size(); ++view) {
    for (int row = 0; row < rows.inputs_size(); ++row) {
      const v1::PlainEntry& entry = rows.entries(static_cast<int>((row * formats.size()) + view));
      AppendVectors(
          entry.is_missing() ? std::nullopt : std::optional<std::string_view>(entry.values()),
          formats[view], data.subspan(column));
    }
    column += VectorColumns(formats[view], "").size();
  }
}

}  // namespace

absl::Status ExportToParquet(const AdminClient& admin, const v1::StoredDataset& stored,
                             std::span<const CoveringView> views, const fs::path& path) {
  constexpr int64_t kRowsPerRequest = 4096;
  const v1::Dataset& dataset = stored.dataset();
  EMBANK_ASSIGN_OR_RETURN(const Layout layout, Layout::Of(stored, views));
  EMBANK_ASSIGN_OR_RETURN(const std::unique_ptr table,
                          TableWriter::Create(path, layout.columns, layout.note));
  v1::ReadInputsRequest request;
  v1::DatasetRows& asked = *request.mutable_rows();
  asked.set_dataset(absl::StrCat(dataset.name(), "@", dataset.id()));
  for (const v1::DatasetColumn& column : dataset.columns()) asked.add_columns(column.name());
  for (const CoveringView& covering : views) request.add_views(covering.view->id());
  std::vector<int64_t> written(views.size());
  Progress progress("exporting");
  for (int64_t first = 0; first < dataset.rows();) {
    asked.clear_positions();
    for (int64_t at = first; at < std::min(first + kRowsPerRequest, dataset.rows()); ++at)
      asked.add_positions(at);
    EMBANK_ASSIGN_OR_RETURN(const v1::ReadInputsResponse rows, admin.ReadInputs(request));
    layout.Append(rows, table->columns());
    EMBANK_RETURN_IF_ERROR(table->EndRows(rows.inputs_size()));
    for (size_t index = 0; const v1::PlainEntry& entry : rows.entries())
      written[index++ % views.size()] += entry.is_missing() ? 0 : 1;
    first += rows.inputs_size();
    progress.Update(static_cast<double>(first) / static_cast<double>(dataset.rows()), first,
                    DescribeInputs);
  }
  for (size_t view = 0; view < views.size(); ++view) {
    if (written[view] >= views[view].rows) continue;
    progress.Tell(
        absl::StrFormat("warning: %d entries of the view %.12s are damaged, and are null.",
                        views[view].rows - written[view], views[view].view->id()));
  }
  return table->Commit();
}

}  // namespace embank
