#pragma once

#include <cstddef>
#include <cstdint>

#include "absl/container/flat_hash_map.h"
#include "base/input.h"
#include "base/view.h"

namespace embank {

// What some inputs would add to a store under one view, without running the model. Its memory is
// bounded, however many there are.
class Cost {
 public:
  explicit Cost(const ViewInfo& view);

  // Returns the input's rows: a guess at token level.
  size_t Add(const Input& input);

  // These count a repeated input once. Past 65,536 distinct ones, they are within about 1%.
  uint64_t entries() const { return sample_.size() << halvings_; }
  uint64_t bytes() const;

 private:
  View view_;
  // The bytes of each distinct input whose hash ends in `halvings_` zeros.
  absl::flat_hash_map<uint64_t, uint32_t> sample_;
  int halvings_ = 0;
};

}  // namespace embank
