// The bytes of a data set's file, as docs/internals.md defines them.

#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "base/dataset.h"
#include "base/hash.h"

namespace embank {

// What reading a batch needs of a row. Heads lie together, away from the texts.
struct RowHead {
  Key key;  // Of its input, without any context.
  uint64_t input_offset;
  uint32_t input_bytes;
  uint32_t words : 31;
  uint32_t is_text : 1;
};
static_assert(sizeof(RowHead) == 32);

struct DatasetFooter {
  std::string id;  // Follows from the contents.
  int64_t rows = 0;
  DatasetHeader header;
  std::set<std::string> forms;  // That its inputs have: text, words, pair or token_ids.
  uint64_t heads_offset = 0;
  uint64_t index_offset = 0;
};

// Appends a checksum to the piece that starts at `start`. `seed` ties it to its place.
void Seal(std::string& bytes, size_t start, uint64_t seed);
// Without the checksum. Nothing if it is damaged.
std::optional<std::string_view> Unseal(std::string_view piece, uint64_t seed);

// These two leave out the row's cells.
void AppendInput(const DatasetRow& row, std::string& bytes);
DatasetRow DecodeInput(std::string_view bytes);

std::string EncodeFooter(const DatasetFooter& footer);
// UNIMPLEMENTED if only a newer version can read it.
absl::StatusOr<DatasetFooter> DecodeFooter(std::string_view json);

}  // namespace embank
