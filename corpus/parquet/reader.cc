#include <arrow/array.h>
#include <arrow/io/file.h>
#include <arrow/record_batch.h>
#include <arrow/scalar.h>
#include <parquet/arrow/reader.h>
#include <parquet/file_reader.h>
#include <parquet/metadata.h>

#include <algorithm>
#include <numeric>
#include <utility>

#include "base/status.h"
#include "base/text.h"
#include "corpus/formats/columns.h"
#include "corpus/parquet/module.h"

namespace embank {
namespace {

absl::StatusOr<std::shared_ptr<arrow::Scalar>> ScalarAt(const arrow::Array& array, int64_t index) {
  auto scalar = array.GetScalar(index);
  if (scalar.ok() && (*scalar)->is_valid && array.type_id() == arrow::Type::DICTIONARY)
    scalar = static_cast<const arrow::DictionaryScalar&>(**scalar).GetEncodedValue();
  if (!scalar.ok()) return Invalid(scalar.status().message());
  return *scalar;
}

std::optional<std::string> TextOf(const arrow::Scalar& scalar) {
  const arrow::Type::type type = scalar.type->id();
  if (!scalar.is_valid || !(arrow::is_base_binary_like(type) || arrow::is_binary_view_like(type)))
    return std::nullopt;
  return std::string(static_cast<const arrow::BaseBinaryScalar&>(scalar).view());
}

absl::StatusOr<Input> ReadField(const arrow::Array& array, int64_t row, std::string_view column) {
  EMBANK_ASSIGN_OR_RETURN(const std::shared_ptr<arrow::Scalar> value, ScalarAt(array, row));
  if (std::optional<std::string> text = TextOf(*value)) return *std::move(text);
  if (!value->is_valid) return NotText(column, "null");
  if (!arrow::is_list(value->type->id()))
    return NotText(column, absl::StrCat("of the type ", value->type->name()));
  const arrow::Array& items = *static_cast<const arrow::BaseListScalar&>(*value).value;
  Words words;
  for (int64_t i = 0; i < items.length(); ++i) {
    EMBANK_ASSIGN_OR_RETURN(const std::shared_ptr<arrow::Scalar> item, ScalarAt(items, i));
    std::optional<std::string> word = TextOf(*item);
    if (!word)
      return NotText(column,
                     absl::StrCat("a list with ", item->is_valid ? item->type->name() : "null"));
    words.push_back(*std::move(word));
  }
  return words;
}

// Parquet's library reports errors both ways.
template <typename Work>
absl::Status Catching(const fs::path& path, const Work& work) {
  try {
    return work();
  } catch (const std::exception& error) {
    return Invalid(path.string(), " can't be read as Parquet: ", Quote(error.what()));
  }
}

class ParquetReader final : public RecordReader {
 public:
  explicit ParquetReader(fs::path path) : path_(std::move(path)) {}

  absl::Status Open(const ReadOptions& options) {
    // A page at a time, and not a whole group of rows.
    parquet::ReaderProperties pages;
    pages.enable_buffered_stream();
    parquet::ArrowReaderProperties batches(/*use_threads=*/false);
    batches.set_pre_buffer(false);
    batches.set_batch_size(256);
    parquet::arrow::FileReaderBuilder builder;
    PARQUET_THROW_NOT_OK(builder.OpenFile(path_, /*memory_map=*/false, pages));
    PARQUET_ASSIGN_OR_THROW(file_, builder.properties(batches)->Build());
    const parquet::FileMetaData& metadata = *file_->parquet_reader()->metadata();
    rows_ = metadata.num_rows();
    bytes_ = fs::file_size(path_);
    EMBANK_RETURN_IF_ERROR(ChooseColumns(*metadata.schema()->group_node(), options));

    std::vector<int> leaves;
    for (int leaf = 0; leaf < metadata.num_columns(); ++leaf) {
      if (std::ranges::count(columns_, metadata.schema()->GetColumnRoot(leaf)->name()) > 0)
        leaves.push_back(leaf);
    }
    std::vector<int> groups(metadata.num_row_groups());
    std::iota(groups.begin(), groups.end(), 0);
    PARQUET_ASSIGN_OR_THROW(batches_, file_->GetRecordBatchReader(groups, leaves));
    return absl::OkStatus();
  }

  absl::StatusOr<std::optional<Record>> Next() override {
    while (batch_ == nullptr || row_in_batch_ == batch_->num_rows()) {
      EMBANK_RETURN_IF_ERROR(Catching(path_, [this] {
        PARQUET_THROW_NOT_OK(batches_->ReadNext(&batch_));
        return absl::OkStatus();
      }));
      if (batch_ == nullptr) return std::nullopt;
      row_in_batch_ = 0;
    }
    return Record{.input = ReadRow(row_in_batch_++), .line = ++row_};
  }

  std::string Location(int64_t line) const override {
    return absl::StrCat(path_.string(), ", row ", line);
  }

  uint64_t position() const override {
    return row_ >= rows_ ? bytes_
                         : static_cast<uint64_t>(static_cast<double>(row_) / rows_ * bytes_);
  }

 private:
  absl::Status ChooseColumns(const parquet::schema::GroupNode& root, const ReadOptions& options) {
    std::vector<std::string> names(root.field_count());
    for (int i = 0; i < root.field_count(); ++i) names[i] = root.field(i)->name();
    const bool is_obvious = names.size() == 1 && options.columns.empty();
    const auto found = FindColumns(names, is_obvious ? names : options.columns);
    if (!found.ok()) return Invalid(path_.string(), " ", found.status().message());
    for (const size_t index : *found) columns_.push_back(names[index]);
    return absl::OkStatus();
  }

  absl::StatusOr<Input> ReadRow(int64_t row) const {
    std::vector<Input> fields;
    for (const std::string& column : columns_) {
      const std::shared_ptr<arrow::Array> values = batch_->GetColumnByName(column);
      if (values == nullptr) return NotText(column, "empty");
      EMBANK_ASSIGN_OR_RETURN(fields.emplace_back(), ReadField(*values, row, column));
    }
    return JoinFields(std::move(fields));
  }

  const fs::path path_;
  std::vector<std::string> columns_;
  std::unique_ptr<parquet::arrow::FileReader> file_;
  std::unique_ptr<arrow::RecordBatchReader> batches_;
  std::shared_ptr<arrow::RecordBatch> batch_;
  int64_t row_in_batch_ = 0;
  int64_t row_ = 0;
  int64_t rows_ = 0;
  uint64_t bytes_ = 0;
};

OpenedReader Open(const fs::path& path, const ReadOptions& options) {
  auto reader = std::make_unique<ParquetReader>(path);
  EMBANK_RETURN_IF_ERROR(Catching(path, [&] { return reader->Open(options); }));
  return reader;
}

}  // namespace
}  // namespace embank

void EmbankOpenParquet(const embank::fs::path& path, const embank::ReadOptions& options,
                       embank::OpenedReader& reader) {
  reader = embank::Open(path, options);
}
