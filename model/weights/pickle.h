// Python's pickle format, read as inert data: a call is noted, and never made.

#pragma once

#include <cstdint>
#include <deque>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace embank {

struct Pickled {
  enum class Kind {
    kOther,         // None, a float or a huge number.
    kInteger,       // `number`
    kString,        // `text`
    kGlobal,        // `text`, as "module.name"
    kSequence,      // `items`
    kDict,          // `items`: keys and values in turn
    kCall,          // `text` is the global, `argument` its tuple, and `items` what was set later.
    kPersistentId,  // `argument`
  };

  Kind kind = Kind::kOther;
  int64_t number = 0;
  std::string text;
  const Pickled* argument = nullptr;
  std::vector<const Pickled*> items;
};

// Every object of one pickle. They may refer to each other in cycles.
struct Pickle {
  std::deque<Pickled> objects;
  const Pickled* root = nullptr;

  Pickle() = default;
  Pickle(Pickle&&) = default;
  Pickle& operator=(Pickle&&) = default;
};

// Reads the pickle, of protocol 2 to 5, at the start of `bytes`, and removes it from them. Time and
// memory are bounded by its length.
absl::StatusOr<Pickle> TakePickle(std::string_view& bytes);

}  // namespace embank
