// Telling whether a file's vectors are those that a view gives, by computing some of them again.

#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <random>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "cli/job/session.h"
#include "corpus/vectors/vector_file.h"

namespace embank {

// Whether a file has no vectors for an input, as `encode --out` marks a record that it has skipped.
bool IsLeftOut(const std::optional<std::string>& values, const RowFormat& format,
               const Input& input);

class SampleCheck {
 public:
  // Offer, in order, each input that has vectors. It keeps the first, the last, the longest, and
  // one at random from each stretch.
  void Offer(const Input& input, std::string values, absl::FunctionRef<std::string()> location);

  // Returns how many it has compared.
  absl::StatusOr<size_t> Run(const VectorFile& file, Session& session) const;

 private:
  struct Sample {
    int64_t number;
    Input input;
    std::string values;
    std::string location;
  };
  using SamplePtr = std::shared_ptr<const Sample>;

  std::mt19937_64 random_;  // Unseeded, so that a file always gets the same verdict.
  int64_t offered_ = 0;
  int64_t stretch_ = 1;  // It doubles as more are offered.
  std::vector<SamplePtr> drawn_;
  std::multimap<size_t, SamplePtr> longest_;  // By their bytes.
  SamplePtr first_;
  SamplePtr last_;
};

}  // namespace embank
