#include <atomic>
#include <nlohmann/json.hpp>
#include <utility>

#include "base/status.h"
#include "base/system/script.h"
#include "corpus/formats/columns.h"
#include "corpus/formats/formats.h"

namespace embank {
namespace {

// Removes a cell of read_parquet.py from the start of `cells`. Returns its tag and its content.
std::pair<char, std::string_view> TakeCell(std::string_view& cells) {
  const char tag = cells.at(0);
  uint32_t size = 0;
  cells.copy(reinterpret_cast<char*>(&size), sizeof(size), 1);
  const std::string_view content = cells.substr(1 + sizeof(size), size);
  cells = cells.substr(1 + sizeof(size) + size);
  return {tag, content};
}

absl::StatusOr<Input> TakeField(std::string_view& cells, std::string_view column) {
  auto [tag, content] = TakeCell(cells);
  if (tag == 'T') return std::string(content);
  if (tag == 'X') return NotText(column, content);
  Words words;
  while (!content.empty()) words.emplace_back(TakeCell(content).second);
  return words;
}

absl::StatusOr<Field> TakeValues(std::string_view& cells, std::string_view column) {
  std::string_view whole = cells;
  const auto [tag, content] = TakeCell(cells);
  Field field{.is_list = tag == 'L'};
  if (tag == '0') return field;
  whole.remove_suffix(cells.size());
  for (std::string_view items = field.is_list ? content : whole; !items.empty();) {
    const auto [kind, item] = TakeCell(items);
    if (kind == '0') return NotAValue(column, "a list with null or NaN");
    if (kind == 'X') return NotAValue(column, absl::StrCat(field.is_list ? "a list " : "", item));
    using enum Field::Kind;
    field.Add(kind == 'T' ? kText : kind == 'N' ? kNumber : kBool, std::string(item));
  }
  return field;
}

// It takes them all, even past one that is bad.
template <typename Value>
absl::StatusOr<std::vector<Value>> TakeEach(absl::StatusOr<Value> (*take)(std::string_view&,
                                                                          std::string_view),
                                            std::string_view& cells,
                                            std::span<const std::string> columns) {
  std::vector<Value> values;
  absl::Status fault;
  for (const std::string& column : columns) {
    absl::StatusOr<Value> value = take(cells, column);
    fault.Update(value.status());
    if (value.ok()) values.push_back(*std::move(value));
  }
  EMBANK_RETURN_IF_ERROR(fault);
  return values;
}

// Starting a script takes longer than reading a small file, so the last one waits for the next
// file.
std::unique_ptr<Script> SwapIdleScript(std::unique_ptr<Script> script) {
  static std::atomic<Script*> idle = nullptr;
  return std::unique_ptr<Script>(idle.exchange(script.release()));
}

class ParquetReader final : public RecordReader {
 public:
  ParquetReader(fs::path path, std::unique_ptr<Script> script)
      : path_(std::move(path)), script_(std::move(script)) {}

  ~ParquetReader() override { Close(); }

  absl::Status Open(const ReadOptions& options) {
    std::error_code error;
    bytes_ = fs::file_size(path_, error);
    // To the script, /dev/stdin would be its own.
    EMBANK_RETURN_IF_ERROR(Ask(fs::weakly_canonical(path_, error).string()));
    std::vector<std::string> names;
    std::tie(rows_, names) = nlohmann::json::parse(std::exchange(cells_, {}))
                                 .get<std::pair<int64_t, std::vector<std::string>>>();
    const bool is_obvious = names.size() == 1 && options.columns.empty();
    const auto found = is_obvious ? std::vector<size_t>{0} : FindInputColumns(names, options);
    const auto kept = found.ok() ? FindKeptColumns(names, options) : found;
    if (!kept.ok()) return Invalid(path_.string(), " ", kept.status().message());
    pattern_ = options.pattern;
    for (const size_t index : *kept) fields_.push_back(names[index]);
    for (const size_t index : *found) (pattern_ ? fields_ : columns_).push_back(names[index]);
    is_in_step_ = true;
    return Explained(script_->Send(nlohmann::json::array({columns_, fields_}).dump()));
  }

  absl::StatusOr<std::optional<Record>> Next() override {
    if (cells_.empty() && script_ != nullptr) EMBANK_RETURN_IF_ERROR(Ask("next"));
    if (cells_.empty()) {
      Close();  // Now, since a reader is kept for as long as its records are.
      return std::nullopt;
    }
    Record record{.line = ++row_};
    record.input = TakeRow(record.kept);
    return record;
  }

  std::string Location(int64_t line) const override {
    return absl::StrCat(path_.string(), ", row ", line);
  }

  uint64_t position() const override {
    return row_ >= rows_ ? bytes_
                         : static_cast<uint64_t>(static_cast<double>(row_) / rows_ * bytes_);
  }

 private:
  absl::StatusOr<Input> TakeRow(std::vector<Field>& kept) {
    absl::StatusOr<std::vector<Input>> inputs = TakeEach(TakeField, cells_, columns_);
    EMBANK_ASSIGN_OR_RETURN(kept, TakeEach(TakeValues, cells_, fields_));
    EMBANK_RETURN_IF_ERROR(inputs.status());
    if (!pattern_) return JoinFields(*std::move(inputs));
    const size_t count = kept.size() - pattern_->names().size();
    absl::StatusOr<Input> text = pattern_->Fill(std::span(kept).subspan(count));
    kept.resize(count);
    return text;
  }

  void Close() {
    if (std::exchange(is_in_step_, false) && script_->Send("close").ok())
      SwapIdleScript(std::move(script_));
    script_ = nullptr;
  }

  absl::Status Explained(const absl::Status& status) {
    if (status.ok()) return status;
    is_in_step_ = false;
    return Invalid(path_.string(), " can't be read as Parquet: ", status.message());
  }

  absl::Status Ask(std::string_view question) {
    EMBANK_RETURN_IF_ERROR(Explained(script_->Send(question)));
    absl::StatusOr<std::string> answer = script_->Receive();
    if (!answer.ok()) return Explained(answer.status());
    cells_ = answer_ = *std::move(answer);
    return absl::OkStatus();
  }

  const fs::path path_;
  std::unique_ptr<Script> script_;
  bool is_in_step_ = false;  // Whether the script waits for "next" or "close".
  std::optional<Template> pattern_;
  std::vector<std::string> columns_;
  std::vector<std::string> fields_;  // Those that are kept, and then those of the pattern.
  std::string answer_;
  std::string_view cells_;  // What is left of it.
  int64_t row_ = 0;
  int64_t rows_ = 0;
  uint64_t bytes_ = 0;
};

}  // namespace

OpenedReader OpenParquet(const fs::path& path, const ReadOptions& options) {
  std::unique_ptr<Script> script = SwapIdleScript(nullptr);
  if (script == nullptr) {
    EMBANK_ASSIGN_OR_RETURN(script, Script::Start("read_parquet"));
  }
  auto reader = std::make_unique<ParquetReader>(path, std::move(script));
  EMBANK_RETURN_IF_ERROR(reader->Open(options));
  return reader;
}

}  // namespace embank
