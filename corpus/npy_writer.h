#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "base/entry.h"
#include "base/file.h"

namespace embank {

// Streams entries into a .npy matrix of all their rows. At token and word level, x.lengths.npy
// beside x.npy gets each entry's number of rows. bfloat16 and int8 are widened to
// float32. Neither file appears before Commit.
class NpyWriter {
 public:
  static absl::StatusOr<NpyWriter> Create(const fs::path& path, const RowFormat& format);

  static fs::path LengthsPath(fs::path path) { return path.replace_extension(".lengths.npy"); }

  absl::Status Append(const Entry& entry);
  absl::Status Commit();

 private:
  class Array {
   public:
    // A `width` of 0 makes it one-dimensional.
    static absl::StatusOr<Array> Create(const fs::path& path, std::string_view type,
                                        uint32_t width);

    absl::Status Append(std::string_view bytes, uint64_t rows);
    absl::Status Commit();

   private:
    Array(PendingFile file, std::string_view type, uint32_t width);

    std::string Header() const;

    PendingFile file_;
    std::string type_;
    uint32_t width_;
    uint64_t rows_ = 0;
    std::string unwritten_;
  };

  explicit NpyWriter(Array values) : values_(std::move(values)) {}

  Array values_;
  std::optional<Array> lengths_;
};

}  // namespace embank
