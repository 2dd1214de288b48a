#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>

#include "absl/status/statusor.h"
#include "base/system/file.h"

namespace embank {

// Every file of one commit.
struct HubListing {
  // A mirror may give none of these.
  struct File {
    uint64_t bytes = 0;
    std::string git_id;
    std::string lfs_sha256;  // If it has one, `git_id` is that of a pointer to the contents.
  };

  std::string commit;
  std::map<std::string, File> files;
};

// One repository's part of the Hugging Face cache, in the layout that huggingface_hub uses, so that
// each finds what the other has downloaded.
class HubCache {
 public:
  explicit HubCache(const std::string& repository);

  const std::string& repository() const { return repository_; }

  // The commit that `revision` stood for when the Hub was last asked.
  std::optional<std::string> FindCommit(const std::string& revision) const;
  absl::Status SetCommit(const std::string& revision, const std::string& commit) const;

  fs::path Snapshot(const std::string& commit) const {
    return root_ / folder_ / "snapshots" / commit;
  }
  fs::path Blob(const std::string& id) const { return root_ / folder_ / "blobs" / id; }

  // The names in the commit's listing, if embank or huggingface_hub has kept one.
  std::optional<std::set<std::string>> FindListing(const std::string& commit) const;
  absl::Status KeepListing(const HubListing& listing) const;

  // Whether someone asked the Hub for the file `name`, and noted that the commit lacks it.
  bool IsMarkedAbsent(const std::string& commit, const std::string& name) const;

  // Waits until no other process is downloading that blob, or `wanted` returns false. The lock
  // lasts as long as the result. It only saves work: on some file systems everyone gets it.
  absl::StatusOr<Fd> LockBlob(const std::string& id, const std::function<bool()>& wanted) const;

  // Makes a blob appear in a snapshot as the file `name`.
  absl::Status Link(const std::string& commit, const std::string& name,
                    const std::string& id) const;

 private:
  std::string repository_;
  fs::path root_;
  std::string folder_;
};

struct HubToken {
  std::string secret;  // "" if there is none.
  std::string origin;  // The variable or file that holds it.
};

// $HF_TOKEN, or the token that `hf auth login` saved.
HubToken FindHubToken();

}  // namespace embank
