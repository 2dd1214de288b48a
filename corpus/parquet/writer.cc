#include "corpus/writer.h"

#include <utility>

#include "base/status.h"
#include "base/system/script.h"

namespace embank {
namespace {

// A group of rows is held in memory until it is written.
constexpr size_t kGroupBytes = 16 << 20;

// write_parquet.py makes the bytes.
class ParquetWriter final : public EntryWriter {
 public:
  ParquetWriter(fs::path path, PendingFile file, std::unique_ptr<Script> script)
      : path_(std::move(path)), file_(std::move(file)), script_(std::move(script)) {}

  absl::Status Append(const Entry* entry) override {
    const int32_t rows = entry == nullptr ? -1 : static_cast<int32_t>(entry->rows);
    lengths_.append(reinterpret_cast<const char*>(&rows), sizeof(rows));
    if (entry != nullptr) AppendValues(*entry, DType::kFloat32, values_);
    return lengths_.size() + values_.size() < kGroupBytes ? absl::OkStatus() : WriteGroup();
  }

  absl::StatusOr<std::vector<fs::path>> Commit() override {
    if (!lengths_.empty()) EMBANK_RETURN_IF_ERROR(WriteGroup());
    EMBANK_RETURN_IF_ERROR(WriteGroup());
    EMBANK_RETURN_IF_ERROR(file_.Commit());
    return std::vector{path_};
  }

  // Sends the messages, and writes the answer into the file.
  absl::Status Exchange(std::initializer_list<std::string_view> messages) {
    const std::string context = "cannot write " + path_.string();
    for (const std::string_view message : messages)
      EMBANK_RETURN_IF_ERROR(Within(context, script_->Send(message)));
    EMBANK_ASSIGN_OR_RETURN(const std::string bytes, Within(context, script_->Receive()));
    return file_.Append(bytes);
  }

 private:
  absl::Status WriteGroup() {
    return Exchange({std::exchange(lengths_, {}), std::exchange(values_, {})});
  }

  const fs::path path_;
  PendingFile file_;
  const std::unique_ptr<Script> script_;
  std::string lengths_;
  std::string values_;
};

}  // namespace

CreatedWriter CreateParquet(const fs::path& path, const RowFormat& format) {
  EMBANK_ASSIGN_OR_RETURN(PendingFile file, PendingFile::Create(path));
  EMBANK_ASSIGN_OR_RETURN(std::unique_ptr<Script> script, Script::Start("write_parquet"));
  auto writer = std::make_unique<ParquetWriter>(path, std::move(file), std::move(script));
  EMBANK_RETURN_IF_ERROR(writer->Exchange(
      {absl::StrCat("[", format.width, ",", format.level == Level::kSentence ? 0 : 1, "]")}));
  return writer;
}

}  // namespace embank
