#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "storage/datasets/dataset_folder.h"
#include "storage/store.h"

namespace embank {

struct ListedDataset {
  DatasetFile file;
  bool is_in_base = false;
};

// How much of a data set one view has stored.
struct Coverage {
  int64_t rows = 0;
  uint64_t bytes = 0;  // Of each entry once.
};

struct Freed {
  int64_t entries = 0;
  uint64_t bytes = 0;
};

// The data sets of a store and of its base. It is only a handle to the store. Thread-safe.
class Datasets {
 public:
  explicit Datasets(Store& store) : store_(store), state_(store.state()) {}

  // `name` may end in "@" and a version's id.
  absl::StatusOr<DatasetPtr> Find(std::string_view name) const;
  // Without those of the base that the store has a data set of the same name for.
  absl::StatusOr<std::vector<ListedDataset>> List() const;

  // By view, for those that have any of its entries.
  absl::StatusOr<std::map<Key, Coverage>> Cover(const Dataset& dataset,
                                                const Store::ShouldStop& stop) const;

  // Removes all versions of `names`, and their entries that no other data set uses.
  absl::StatusOr<Freed> Remove(std::span<const std::string> names, const Store::ShouldStop& stop);
  // Removes the versions that have been replaced, and no entries.
  absl::StatusOr<Freed> RemoveReplaced();

  // Reads them all. Each whose `dataset` is then an error is damaged, and `drop` sets it aside.
  absl::StatusOr<std::vector<DatasetFile>> Verify(bool drop, const Store::ShouldStop& stop);

 private:
  Store& store_;
  Store::State& state_;
};

absl::Status NoSuchDataset(std::string_view name, std::span<const DatasetFile> files);

// Reads each file of `folder` whole. Those that are damaged get that error as their `dataset`.
absl::StatusOr<std::vector<DatasetFile>> VerifyFiles(const DatasetFolder& folder,
                                                     const Store::ShouldStop& stop);

}  // namespace embank
