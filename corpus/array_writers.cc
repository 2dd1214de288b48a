// .npy and safetensors: all rows as one matrix, and each input's number of rows.

#include <utility>

#include "base/status.h"
#include "corpus/writer.h"

namespace embank {
namespace {

// Headers have a fixed size, so that they can be written once the rows are counted.
constexpr size_t kNpyHeaderBytes = 128;
constexpr size_t kSafetensorsHeaderBytes = 256;

struct Array {
  static absl::StatusOr<Array> Create(const fs::path& path, size_t header_bytes) {
    EMBANK_ASSIGN_OR_RETURN(PendingFile file, PendingFile::Create(path));
    return Array{.file = std::move(file), .unwritten = std::string(header_bytes, ' ')};
  }

  absl::Status Flush(size_t least_bytes = 0) {
    if (unwritten.size() < least_bytes) return absl::OkStatus();
    EMBANK_RETURN_IF_ERROR(file.Append(unwritten));
    unwritten.clear();
    return absl::OkStatus();
  }

  PendingFile file;
  std::string unwritten;
  uint64_t rows = 0;
};

class ArrayWriter : public EntryWriter {
 public:
  ArrayWriter(fs::path path, const RowFormat& format, DType type, Array values, Array lengths)
      : path_(std::move(path)),
        format_(format),
        type_(type),
        values_(std::move(values)),
        lengths_(std::move(lengths)) {}

  absl::Status Append(const Entry* entry) override {
    constexpr size_t kBufferBytes = 1 << 20;
    const int64_t rows = entry != nullptr ? entry->rows : has_lengths() ? 0 : 1;
    if (entry != nullptr) {
      entry->AppendValues(type_, values_.unwritten);
    } else {
      values_.unwritten.append(rows * RowBytes(), '\0');
    }
    values_.rows += rows;
    if (has_lengths()) {
      lengths_.unwritten.append(reinterpret_cast<const char*>(&rows), sizeof(rows));
      ++lengths_.rows;
    }
    EMBANK_RETURN_IF_ERROR(lengths_.Flush(kBufferBytes));
    return values_.Flush(kBufferBytes);
  }

 protected:
  bool has_lengths() const { return format_.level != Level::kSentence; }
  size_t RowBytes() const { return format_.width * SizeOf(type_); }

  absl::Status Flush() {
    EMBANK_RETURN_IF_ERROR(lengths_.Flush());
    return values_.Flush();
  }

  const fs::path path_;
  const RowFormat format_;
  const DType type_;
  Array values_;
  Array lengths_;
};

fs::path LengthsPath(fs::path path) { return path.replace_extension(".lengths.npy"); }

std::string NpyHeader(std::string_view type, const std::string& shape) {
  constexpr std::string_view kMagicAndVersion("\x93NUMPY\x01\x00", 8);
  std::string header(kMagicAndVersion);
  header.append({static_cast<char>(kNpyHeaderBytes - kMagicAndVersion.size() - 2), '\0'});
  absl::StrAppend(&header, "{'descr': '", type, "', 'fortran_order': False, 'shape': (", shape,
                  "), }");
  header.resize(kNpyHeaderBytes - 1, ' ');
  return header + "\n";
}

class NpyWriter final : public ArrayWriter {
 public:
  using ArrayWriter::ArrayWriter;

  absl::StatusOr<std::vector<fs::path>> Commit() override {
    EMBANK_RETURN_IF_ERROR(Flush());
    EMBANK_RETURN_IF_ERROR(
        values_.file.OverwriteStart(NpyHeader(type_ == DType::kFloat16 ? "<f2" : "<f4",
                                              absl::StrCat(values_.rows, ", ", format_.width))));
    std::vector paths = {path_};
    if (has_lengths()) {
      // The long wait for the disk comes first, so that the two files appear together.
      EMBANK_RETURN_IF_ERROR(values_.file.Sync());
      EMBANK_RETURN_IF_ERROR(
          lengths_.file.OverwriteStart(NpyHeader("<i8", absl::StrCat(lengths_.rows, ","))));
      EMBANK_RETURN_IF_ERROR(lengths_.file.Commit());
      paths.push_back(LengthsPath(path_));
    }
    EMBANK_RETURN_IF_ERROR(values_.file.Commit());
    return paths;
  }
};

class SafetensorsWriter final : public ArrayWriter {
 public:
  using ArrayWriter::ArrayWriter;

  absl::StatusOr<std::vector<fs::path>> Commit() override {
    EMBANK_RETURN_IF_ERROR(Flush());
    EMBANK_RETURN_IF_ERROR(values_.file.AppendContentsOf(lengths_.file));
    EMBANK_RETURN_IF_ERROR(values_.file.OverwriteStart(Header()));
    EMBANK_RETURN_IF_ERROR(values_.file.Commit());
    return std::vector{path_};
  }

 private:
  std::string Header() const {
    constexpr uint64_t kJsonBytes = kSafetensorsHeaderBytes - sizeof(uint64_t);
    std::string header(reinterpret_cast<const char*>(&kJsonBytes), sizeof(kJsonBytes));
    const uint64_t end = values_.rows * RowBytes();
    const char* type = type_ == DType::kFloat32 ? "F32" : type_ == DType::kFloat16 ? "F16" : "BF16";
    absl::StrAppend(&header, R"({"values":{"dtype":")", type, R"(","shape":[)", values_.rows, ",",
                    format_.width, R"(],"data_offsets":[0,)", end, "]}");
    if (has_lengths()) {
      absl::StrAppend(&header, R"(,"lengths":{"dtype":"I64","shape":[)", lengths_.rows,
                      R"(],"data_offsets":[)", end, ",", end + (lengths_.rows * sizeof(int64_t)),
                      "]}");
    }
    header += "}";
    header.resize(kSafetensorsHeaderBytes, ' ');
    return header;
  }
};

}  // namespace

CreatedWriter CreateNpy(const fs::path& path, const RowFormat& format) {
  EMBANK_ASSIGN_OR_RETURN(Array values, Array::Create(path, kNpyHeaderBytes));
  EMBANK_ASSIGN_OR_RETURN(Array lengths, Array::Create(LengthsPath(path), kNpyHeaderBytes));
  const DType type = format.dtype == DType::kFloat16 ? format.dtype : DType::kFloat32;
  return std::make_unique<NpyWriter>(path, format, type, std::move(values), std::move(lengths));
}

CreatedWriter CreateSafetensors(const fs::path& path, const RowFormat& format) {
  EMBANK_ASSIGN_OR_RETURN(Array values, Array::Create(path, kSafetensorsHeaderBytes));
  EMBANK_ASSIGN_OR_RETURN(Array lengths, Array::Create(path, 0));
  const DType type = format.dtype == DType::kInt8 ? DType::kFloat32 : format.dtype;
  return std::make_unique<SafetensorsWriter>(path, format, type, std::move(values),
                                             std::move(lengths));
}

}  // namespace embank
