#include "corpus/npy_writer.h"

#include <utility>
#include <vector>

#include "base/status.h"

namespace embank {

absl::StatusOr<NpyWriter::Array> NpyWriter::Array::Create(const fs::path& path,
                                                          std::string_view type, uint32_t width) {
  EMBANK_ASSIGN_OR_RETURN(PendingFile file, PendingFile::Create(path));
  return Array(std::move(file), type, width);
}

NpyWriter::Array::Array(PendingFile file, std::string_view type, uint32_t width)
    : file_(std::move(file)), type_(type), width_(width), unwritten_(Header()) {}

// Of a fixed size, so that it can be written again once the rows are counted.
std::string NpyWriter::Array::Header() const {
  constexpr size_t kHeaderBytes = 128;
  constexpr std::string_view kMagicAndVersion("\x93NUMPY\x01\x00", 8);
  std::string header(kMagicAndVersion);
  header.append({static_cast<char>(kHeaderBytes - kMagicAndVersion.size() - 2), '\0'});
  absl::StrAppend(&header, "{'descr': '", type_, "', 'fortran_order': False, 'shape': (", rows_,
                  ",", width_ > 0 ? absl::StrCat(" ", width_) : "", "), }");
  header.resize(kHeaderBytes - 1, ' ');
  return header + "\n";
}

absl::Status NpyWriter::Array::Append(std::string_view bytes, uint64_t rows) {
  rows_ += rows;
  unwritten_.append(bytes);
  if (unwritten_.size() < (1 << 20)) return absl::OkStatus();
  EMBANK_RETURN_IF_ERROR(file_.Append(unwritten_));
  unwritten_.clear();
  return absl::OkStatus();
}

absl::Status NpyWriter::Array::Commit() {
  EMBANK_RETURN_IF_ERROR(file_.Append(unwritten_));
  EMBANK_RETURN_IF_ERROR(file_.OverwriteStart(Header()));
  return file_.Commit();
}

absl::StatusOr<NpyWriter> NpyWriter::Create(const fs::path& path, const RowFormat& format) {
  EMBANK_ASSIGN_OR_RETURN(
      Array values,
      Array::Create(path, format.dtype == DType::kFloat16 ? "<f2" : "<f4", format.width));
  NpyWriter writer(std::move(values));
  if (format.level != Level::kSentence) {
    EMBANK_ASSIGN_OR_RETURN(Array lengths, Array::Create(LengthsPath(path), "<i8", 0));
    writer.lengths_.emplace(std::move(lengths));
  }
  return writer;
}

absl::Status NpyWriter::Append(const Entry& entry) {
  const int64_t rows = entry.rows;
  if (lengths_)
    EMBANK_RETURN_IF_ERROR(
        lengths_->Append({reinterpret_cast<const char*>(&rows), sizeof(rows)}, 1));
  if (entry.format.dtype == DType::kFloat32 || entry.format.dtype == DType::kFloat16)
    return values_.Append(entry.columns[kValues], rows);
  std::vector<float> wide(rows * entry.format.width);
  for (size_t i = 0; i < wide.size(); ++i) wide[i] = entry.ValueAt(i);
  return values_.Append({reinterpret_cast<const char*>(wide.data()), wide.size() * sizeof(float)},
                        rows);
}

absl::Status NpyWriter::Commit() {
  if (lengths_) EMBANK_RETURN_IF_ERROR(lengths_->Commit());
  return values_.Commit();
}

}  // namespace embank
