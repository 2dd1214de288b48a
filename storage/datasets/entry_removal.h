// Finding and removing some of a view's entries, by a sorted list of keys.

#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "storage/datasets/datasets.h"
#include "storage/rocks/database.h"

namespace embank {

// Sets `is_stored` for each of `keys` that `view` has. Returns how many other entries it has.
absl::StatusOr<int64_t> MarkStored(const Database& database, const Key& view,
                                   std::span<const Key> keys, const Store::ShouldStop& stop,
                                   std::vector<bool>& is_stored);

// The free disk that DeleteEntries takes, for a while, to delete that many.
int64_t BytesToDelete(const Database& database, const Key& view, int64_t entries);

// Returns how many it has found. A view that is left with none is removed. Hits go on meanwhile,
// and misses wait.
absl::StatusOr<int64_t> DeleteEntries(Store::State& state, const Key& view,
                                      std::span<const Key> keys, const Store::ShouldStop& stop);
// Gets back the rest of their space, by writing anew the entries that share files with them.
absl::Status ReclaimSpace(Store::State& state, const Key& view, const Store::ShouldStop& stop);

}  // namespace embank
