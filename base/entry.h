#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "base/options.h"

namespace embank {

static_assert(std::endian::native == std::endian::little, "entries are used as they are stored");

// The arrays of an entry. Each has one element for each row. The numbers are stored in records.
enum Column : uint8_t {
  kValues,      // dtype[width]
  kTokenIds,    // Token level: int32.
  kOffsets,     // Token level: int32[2], the first code point and the one after the last.
  kWordIds,     // Token level: int32, -1 for a token that the tokenizer added.
  kEmptyWords,  // Word level: uint8, 1 for a word without subwords.
  kScales,      // int8: the float32 that the row's values are multiplied by.
  kTypeIds,     // Token level: uint8.
};
inline constexpr std::array kColumns = {kValues,     kTokenIds, kOffsets, kWordIds,
                                        kEmptyWords, kScales,   kTypeIds};

inline constexpr size_t kMaxEntryBytes = size_t{128} << 20;

template <typename T>
using PerColumn = std::array<T, kColumns.size()>;

// What all entries of one view have in common.
struct RowFormat {
  Level level = Level::kSentence;
  DType dtype = DType::kFloat32;
  uint32_t width = 0;

  // The size of one element. 0 for a column that this level lacks.
  size_t BytesPerRow(Column column) const;
  size_t BytesPerRow() const;

  // Refuses an entry past kMaxEntryBytes.
  absl::Status CheckRows(size_t rows) const;

  bool operator==(const RowFormat&) const = default;
};

// One input under one view: a [rows, width] matrix and what describes its rows.
struct Entry {
  RowFormat format;
  uint32_t rows = 0;
  bool truncated = false;
  DType computed_in = DType::kFloat32;
  PerColumn<std::string_view> columns;
  std::shared_ptr<const void> storage;  // Keeps `columns` alive.

  // Makes this entry the owner of `bytes`, and them its columns.
  void Adopt(PerColumn<std::string> bytes);

  // Whether each column has the size that `format` and `rows` call for.
  bool IsWellFormed() const;
  bool IsFinite() const;

  // The value at `index` of the flattened matrix, with its scale applied.
  float ValueAt(size_t index) const;
  // As `type`, which is its own or float32.
  void AppendValues(DType type, std::string& bytes) const;
};

// Sets the columns that follow from rows of float32, rounded as a worker rounds them.
void RoundValues(std::string_view floats, const RowFormat& format, PerColumn<std::string>& columns);

// How the request for one entry ended.
struct Outcome {
  absl::StatusOr<Entry> entry;
  bool hit = false;  // It was in the store already.
};

}  // namespace embank
