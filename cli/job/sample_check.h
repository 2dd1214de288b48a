// Telling whether a file's vectors are those that a view gives, by computing some of them again.

#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>

#include "absl/status/status.h"
#include "cli/job/session.h"
#include "corpus/vectors/vector_file.h"

namespace embank {

// Whether a file has no vectors for an input, as `encode --out` marks a record that it has skipped.
bool IsLeftOut(const std::optional<std::string>& values, const RowFormat& format,
               const Input& input);

class SampleCheck {
 public:
  // Of a corpus of so many records.
  explicit SampleCheck(int64_t records);

  // It keeps the first, the last, the longest, and some at random. Offer them in order.
  void Offer(int64_t position, const Input& input, absl::FunctionRef<std::string()> location);

  // Returns how many it has compared.
  absl::StatusOr<size_t> Run(VectorFile& file, Session& session) const;

 private:
  struct Sample {
    Input input;
    std::string location;
  };

  std::set<int64_t> drawn_;
  std::map<int64_t, Sample> samples_;
  std::set<std::pair<size_t, int64_t>> longest_;  // Bytes and position.
};

}  // namespace embank
