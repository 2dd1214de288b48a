#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "base/options.h"
#include "base/system/file.h"
#include "base/system/script.h"

namespace embank {

// Vectors in a .npy, .safetensors or Parquet file, laid out as EntryWriter writes them.
// read_vectors.py does the reading.
class VectorFile {
 public:
  struct Shape {
    int64_t inputs = 0;
    uint32_t width = 0;        // 0 if there are no rows to tell it.
    bool has_lengths = false;  // Otherwise each input has one row.
    DType dtype = DType::kFloat32;
  };

  // `name` picks a tensor or a column. If it is empty, the obvious one is taken.
  static absl::StatusOr<VectorFile> Open(const fs::path& path, const std::string& name);

  const fs::path& path() const { return path_; }
  const Shape& shape() const { return shape_; }

  // Each input's rows in float32, or nothing for a null. It is fastest if it goes forward.
  absl::StatusOr<std::vector<std::optional<std::string>>> Read(int64_t first, int64_t count);

 private:
  VectorFile(fs::path path, std::unique_ptr<Script> script)
      : path_(std::move(path)), script_(std::move(script)) {}

  absl::StatusOr<std::string> Ask(std::initializer_list<std::string_view> messages);

  fs::path path_;
  std::unique_ptr<Script> script_;
  Shape shape_;
};

}  // namespace embank
