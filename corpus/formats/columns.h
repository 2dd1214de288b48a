// Which fields of a table make an input.

#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "base/input.h"
#include "corpus/record.h"

namespace embank {

// Returns the positions in `names` of those `wanted`, or else of the obvious ones. Case and
// surrounding spaces count only to break a tie. NOT_FOUND if there are none. An error reads on from
// the file's name, and advises `flag`.
absl::StatusOr<std::vector<size_t>> FindColumns(std::span<const std::string> names,
                                                std::span<const std::string> wanted,
                                                std::string_view flag = "--column");
// The same for `options.columns` and for `options.kept`.
absl::StatusOr<std::vector<size_t>> FindInputColumns(std::span<const std::string> names,
                                                     const ReadOptions& options);
absl::StatusOr<std::vector<size_t>> FindKeptColumns(std::span<const std::string> names,
                                                    const ReadOptions& options);

// Makes the records of a format whose fields are always the same texts.
class FixedFields {
 public:
  // The first of `names` is the input, unless `options` pick others.
  static absl::StatusOr<FixedFields> Find(std::string_view file,
                                          const std::vector<std::string>& names,
                                          const ReadOptions& options);

  // Sets `record`'s input and kept fields. A value that is an error counts only if it is used.
  void Fill(const std::vector<absl::StatusOr<std::string>>& values, Record& record) const;
  bool takes_first_alone() const { return !pattern_ && inputs_ == std::vector<size_t>{0}; }

 private:
  std::vector<size_t> inputs_ = {0};
  std::vector<size_t> kept_;
  std::optional<Template> pattern_;
};

// One field as it is, or two texts as a pair.
absl::StatusOr<Input> JoinFields(std::vector<Input> fields);

// The error for a field that holds `what`, such as "null".
absl::Status NotText(std::string_view column, std::string_view what);

// Likewise, for one that is kept or is in a template.
absl::Status NotAValue(std::string_view column, std::string_view what);

}  // namespace embank
