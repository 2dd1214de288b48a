#include <arrow/io/interfaces.h>
#include <parquet/column_writer.h>
#include <parquet/exception.h>
#include <parquet/file_writer.h>
#include <parquet/schema.h>

#include <utility>

#include "base/status.h"
#include "corpus/parquet/module.h"

namespace embank {
namespace {

using parquet::schema::GroupNode;
using parquet::schema::NodePtr;
using parquet::schema::PrimitiveNode;

// A group of rows is held in memory until it is written.
constexpr size_t kGroupBytes = 16 << 20;

class Sink final : public arrow::io::OutputStream {
 public:
  explicit Sink(PendingFile file) : file_(std::move(file)) {}

  arrow::Status Write(const void* data, int64_t size) override {
    const absl::Status status =
        file_.Append({static_cast<const char*>(data), static_cast<size_t>(size)});
    size_ += size;
    return status.ok() ? arrow::Status::OK() : arrow::Status::IOError(status.message());
  }
  arrow::Result<int64_t> Tell() const override { return size_; }
  arrow::Status Close() override { return arrow::Status::OK(); }
  bool closed() const override { return false; }

  PendingFile& file() { return file_; }

 private:
  PendingFile file_;
  int64_t size_ = 0;
};

NodePtr ListOf(const std::string& name, parquet::Repetition::type repetition, NodePtr element) {
  return GroupNode::Make(
      name, repetition,
      {GroupNode::Make("list", parquet::Repetition::REPEATED, {std::move(element)})},
      parquet::LogicalType::List());
}

// "values" is a list of floats, or at token and word level a list of those, and then has "length"
// beside it.
std::shared_ptr<GroupNode> MakeSchema(bool has_rows) {
  using enum parquet::Repetition::type;
  NodePtr element = PrimitiveNode::Make("element", REQUIRED, parquet::Type::FLOAT);
  if (has_rows) element = ListOf("element", REQUIRED, element);
  parquet::schema::NodeVector fields = {ListOf("values", OPTIONAL, element)};
  if (has_rows) fields.push_back(PrimitiveNode::Make("length", REQUIRED, parquet::Type::INT64));
  return std::static_pointer_cast<GroupNode>(GroupNode::Make("schema", REQUIRED, fields));
}

class ParquetWriter final : public EntryWriter {
 public:
  ParquetWriter(fs::path path, const RowFormat& format, PendingFile file)
      : path_(std::move(path)),
        depth_(format.level == Level::kSentence ? 1 : 2),
        sink_(std::make_shared<Sink>(std::move(file))) {}

  absl::Status Append(const Entry* entry) override {
    // Parquet's levels: how many of a value's lists exist, and in which it goes on from the last.
    const size_t first = defined_.size();
    const size_t rows = entry == nullptr ? 0 : entry->rows;
    lengths_.push_back(static_cast<int64_t>(rows));
    if (rows == 0) {
      defined_.push_back(entry == nullptr ? 0 : 1);
    } else {
      AppendValues(*entry, DType::kFloat32, values_);
      defined_.resize(first + (rows * entry->format.width), depth_ + 1);
    }
    repeated_.resize(defined_.size(), depth_);
    for (size_t row = 1; row < rows; ++row) repeated_[first + (row * entry->format.width)] = 1;
    repeated_[first] = 0;
    if (defined_.size() * sizeof(float) < kGroupBytes) return absl::OkStatus();
    return Write(/*is_last=*/false);
  }

  absl::StatusOr<std::vector<fs::path>> Commit() override {
    EMBANK_RETURN_IF_ERROR(Write(/*is_last=*/true));
    EMBANK_RETURN_IF_ERROR(sink_->file().Commit());
    return std::vector{path_};
  }

 private:
  absl::Status Write(bool is_last) try {
    if (file_ == nullptr) {
      file_ = parquet::ParquetFileWriter::Open(
          sink_, MakeSchema(depth_ > 1),
          parquet::WriterProperties::Builder().disable_dictionary()->disable_statistics()->build());
    }
    if (!lengths_.empty()) WriteGroup(*file_->AppendRowGroup());
    if (is_last) file_->Close();
    return absl::OkStatus();
  } catch (const std::exception& error) {
    return absl::InternalError(absl::StrCat("cannot write ", path_.string(), ": ", error.what()));
  }

  void WriteGroup(parquet::RowGroupWriter& group) {
    static_cast<parquet::FloatWriter*>(group.NextColumn())
        ->WriteBatch(std::ssize(defined_), defined_.data(), repeated_.data(),
                     reinterpret_cast<const float*>(values_.data()));
    if (depth_ > 1) {
      static_cast<parquet::Int64Writer*>(group.NextColumn())
          ->WriteBatch(std::ssize(lengths_), nullptr, nullptr, lengths_.data());
    }
    group.Close();
    values_.clear();
    defined_.clear();
    repeated_.clear();
    lengths_.clear();
  }

  const fs::path path_;
  const int16_t depth_;
  const std::shared_ptr<Sink> sink_;
  std::unique_ptr<parquet::ParquetFileWriter> file_;
  std::string values_;
  std::vector<int16_t> defined_;
  std::vector<int16_t> repeated_;
  std::vector<int64_t> lengths_;
};

CreatedWriter Create(const fs::path& path, const RowFormat& format) {
  EMBANK_ASSIGN_OR_RETURN(PendingFile file, PendingFile::Create(path));
  return std::make_unique<ParquetWriter>(path, format, std::move(file));
}

}  // namespace
}  // namespace embank

void EmbankCreateParquet(const embank::fs::path& path, const embank::RowFormat& format,
                         embank::CreatedWriter& writer) {
  writer = embank::Create(path, format);
}
