#pragma once

#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "base/file.h"

namespace embank {

// One repository's part of the Hugging Face cache, in the layout that huggingface_hub uses, so that
// each finds what the other has downloaded.
class HubCache {
 public:
  explicit HubCache(const std::string& repository);

  // The commit that `revision` stood for when the Hub was last asked.
  std::optional<std::string> FindCommit(const std::string& revision) const;
  absl::Status SetCommit(const std::string& revision, const std::string& commit) const;

  fs::path Snapshot(const std::string& commit) const {
    return root_ / folder_ / "snapshots" / commit;
  }
  fs::path Blob(const std::string& id) const { return root_ / folder_ / "blobs" / id; }

  // Whether the commit is known to lack the file `name`, as opposed to its not being downloaded.
  bool IsKnownAbsent(const std::string& commit, const std::string& name) const;
  absl::Status MarkAbsent(const std::string& commit, const std::string& name) const;

  // Waits until no other process is downloading that blob. The lock lasts as long as the result.
  absl::StatusOr<Fd> LockBlob(const std::string& id) const;

  // Makes a blob appear in a snapshot as the file `name`.
  absl::Status Link(const std::string& commit, const std::string& name,
                    const std::string& id) const;

 private:
  fs::path root_;
  std::string folder_;
};

// $HF_TOKEN, or the token that `hf auth login` saved, or "".
std::string HubToken();

}  // namespace embank
