// Sequences of amino acids or bases, as the models of them take their text.

#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "corpus/record.h"

namespace embank {

// Collects a sequence from its lines.
class ResidueChain {
 public:
  explicit ResidueChain(ResidueStyle style) : style_(style) {}

  // Drops white space, and makes capitals. Refuses what is no letter, gap or stop.
  absl::Status Add(std::string_view line);

  // Neither has the stops at the end.
  std::string Text() const;
  Words EachResidue() const;

 private:
  std::string_view WithoutLastStops() const;

  const ResidueStyle style_;
  std::string letters_;
};

// Takes the text of each of `reader`'s records as a sequence.
std::unique_ptr<RecordReader> ReadAsResidues(std::unique_ptr<RecordReader> reader,
                                             ResidueStyle style);

}  // namespace embank
