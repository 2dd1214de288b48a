#include "corpus/writer.h"

#include <utility>

#include "base/status.h"
#include "corpus/parquet/table_writer.h"

namespace embank {
namespace {

class ParquetWriter final : public EntryWriter {
 public:
  ParquetWriter(fs::path path, const RowFormat& format, std::unique_ptr<TableWriter> table)
      : path_(std::move(path)), format_(format), table_(std::move(table)) {}

  absl::Status Append(const Entry* entry) override {
    std::optional<std::string> values;
    if (entry != nullptr) entry->AppendValues(DType::kFloat32, values.emplace());
    AppendVectors(values, format_, table_->columns());
    return table_->EndRows(1);
  }

  absl::StatusOr<std::vector<fs::path>> Commit() override {
    EMBANK_RETURN_IF_ERROR(table_->Commit());
    return std::vector{path_};
  }

 private:
  const fs::path path_;
  const RowFormat format_;
  const std::unique_ptr<TableWriter> table_;
};

}  // namespace

CreatedWriter CreateParquet(const fs::path& path, const RowFormat& format) {
  EMBANK_ASSIGN_OR_RETURN(std::unique_ptr table,
                          TableWriter::Create(path, VectorColumns(format, "")));
  return std::make_unique<ParquetWriter>(path, format, std::move(table));
}

}  // namespace embank
