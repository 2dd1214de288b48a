#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/base/thread_annotations.h"
#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "base/system/file.h"
#include "storage/datasets/dataset.h"

namespace embank {

class DatasetWriter;

// One version of a data set.
struct DatasetFile {
  std::string name;
  uint64_t number = 0;  // A name stands for the version with the highest.
  bool is_replaced = false;
  uint64_t bytes = 0;
  absl::StatusOr<DatasetPtr> dataset = absl::UnknownError("");  // Or why it can't be read.

  std::string FileName() const;
};

// The data sets of one store, each version in a file that never changes.
//
// A version that has been replaced stays for the programs that are reading it, which may be on
// other hosts and outlive the daemon. Its file's time tells when it was last read. Thread-safe.
class DatasetFolder {
 public:
  static constexpr std::string_view kName = "datasets";

  // It changes nothing.
  explicit DatasetFolder(const fs::path& store);

  const fs::path& path() const { return path_; }
  absl::Status CheckListed() const { return listing_; }

  // By name, and the latest of each last.
  std::vector<DatasetFile> Files() const;
  // `name` may end in "@" and a version's id. NOT_FOUND, without a message, if there is none.
  absl::StatusOr<DatasetPtr> Find(std::string_view name) const;
  // From the file as it is on disk now, whose end may have been damaged since it was first opened.
  absl::StatusOr<DatasetPtr> Reopen(const DatasetFile& file) const;
  std::optional<DatasetFile> Latest(std::string_view name) const;

  // The rest is for the store's writer, and for one thread at a time.

  // Finishes what a kill has interrupted.
  void Tidy();
  // Makes a finished file the latest of `name`. `before` gets the path that it is about to have.
  absl::StatusOr<DatasetPtr> Publish(const std::string& name, DatasetWriter& writer,
                                     absl::FunctionRef<absl::Status(const fs::path&)> before);
  absl::Status Remove(const DatasetFile& file);
  // Moves it to `folder`, which it makes.
  absl::Status SetAside(const DatasetFile& file, const fs::path& folder);

 private:
  void Forget(const DatasetFile& file);
  void MarkReplaced(DatasetFile& file) const;
  void RemoveUnread(const Dataset& latest);

  const fs::path path_;
  absl::Status listing_;
  mutable absl::Mutex mutex_;
  std::map<std::string, std::vector<DatasetFile>, std::less<>> versions_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace embank
