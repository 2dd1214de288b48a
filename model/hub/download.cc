#include "model/hub/download.h"

#include <openssl/evp.h>

#include <algorithm>
#include <array>
#include <memory>

#include "absl/time/clock.h"
#include "base/hash.h"
#include "base/status.h"
#include "model/hub/partial_file.h"

namespace embank {
namespace {

// What a blob's id says of its contents.
enum class IdKind { kName, kSha256, kGitBlob };

IdKind KindOf(const HubClient::Blob& blob, const HubListing::File& listed) {
  if (blob.id.size() == 64) return IdKind::kSha256;
  // A mirror's ETag may only look like a git hash, so the listing must agree.
  return blob.id == listed.git_id && listed.lfs_sha256.empty() ? IdKind::kGitBlob : IdKind::kName;
}

absl::StatusOr<std::string> Digest(const PartialFile& file, IdKind kind) {
  const std::unique_ptr<EVP_MD_CTX, decltype(&EVP_MD_CTX_free)> context(EVP_MD_CTX_new(),
                                                                        EVP_MD_CTX_free);
  const bool is_git = kind == IdKind::kGitBlob;
  if (EVP_DigestInit(context.get(), is_git ? EVP_sha1() : EVP_sha256()) != 1)
    return absl::InternalError("OpenSSL can't compute its hash");
  if (is_git) {
    const std::string header = absl::StrCat("blob ", file.size());
    EVP_DigestUpdate(context.get(), header.c_str(), header.size() + 1);
  }
  std::string piece;
  for (uint64_t done = 0; done < file.size(); done += piece.size()) {
    piece.resize(std::min<uint64_t>(file.size() - done, 1 << 18));
    EMBANK_RETURN_IF_ERROR(ReadAt(file.fd().get(), done, piece));
    EVP_DigestUpdate(context.get(), piece.data(), piece.size());
  }
  std::array<char, EVP_MAX_MD_SIZE> digest{};
  unsigned length = 0;
  EVP_DigestFinal(context.get(), reinterpret_cast<unsigned char*>(digest.data()), &length);
  return Hex({digest.data(), length});
}

struct Download {
  HubClient& client;
  const std::string& commit;
  const std::string& name;
  HubClient::Blob blob;
  IdKind kind;
  const DownloadObserver& observer;
};

absl::Status ReceiveRest(const Download& download, PartialFile& file) {
  const uint64_t total = download.blob.bytes;
  const auto on_body = [&](std::string_view piece) {
    if (file.size() + piece.size() > total)
      return absl::DataLossError("it is longer than announced. Try again.");
    EMBANK_RETURN_IF_ERROR(file.Append(piece));
    return download.observer(download.name, file.size(), total) ? absl::OkStatus()
                                                                : absl::CancelledError("cancelled");
  };
  constexpr int kFruitlessTries = 3;
  for (int fruitless = 0; file.size() < total;) {
    const uint64_t before = file.size();
    absl::Status status = download.client.Get(download.commit, download.name, before, on_body);
    if (status.ok() && file.size() < total) status = absl::UnavailableError("it was cut short");
    if (status.ok()) break;
    if (file.size() == before) ++fruitless;
    if (!absl::IsUnavailable(status) || fruitless == kFruitlessTries) return status;
    absl::SleepFor(absl::Milliseconds(300) * fruitless);
  }
  return absl::OkStatus();
}

absl::Status Complete(const Download& download, PartialFile& file) {
  EMBANK_RETURN_IF_ERROR(ReceiveRest(download, file));
  if (download.kind != IdKind::kName) {
    EMBANK_ASSIGN_OR_RETURN(const std::string digest, Digest(file, download.kind));
    if (digest != download.blob.id)
      return absl::DataLossError("what arrived does not match its hash. Try again.");
  }
  return file.Publish();
}

absl::Status DownloadBlob(const Download& download, const fs::path& path) {
  uint64_t resumable_bytes = download.blob.bytes;
  constexpr int kTries = 3;
  for (int tries = 1;; ++tries) {
    EMBANK_ASSIGN_OR_RETURN(PartialFile file, PartialFile::Create(path, resumable_bytes,
                                                                  download.kind != IdKind::kName));
    const bool resumed = file.size() > 0;
    absl::Status status = Complete(download, file);
    if (status.ok() || absl::IsCancelled(status)) return status;
    bool may_mend = file.WasRemoved();
    if (absl::IsDataLoss(status)) {
      file.Discard();
      resumable_bytes = 0;
      may_mend = resumed;
    }
    if (IsFile(path)) return absl::OkStatus();  // Another process was faster.
    if (!may_mend || tries == kTries) return status;
  }
}

}  // namespace

absl::Status DownloadToCache(HubClient& client, const HubCache& cache, const HubListing& listing,
                             const std::string& file, const DownloadObserver& observer) {
  EMBANK_ASSIGN_OR_RETURN(const HubClient::Blob blob, client.Describe(listing.commit, file));
  EMBANK_ASSIGN_OR_RETURN(const Fd lock,
                          cache.LockBlob(blob.id, [&] { return observer(file, 0, 0); }));
  if (!IsFile(cache.Blob(blob.id))) {
    EMBANK_RETURN_IF_ERROR(DownloadBlob({.client = client,
                                         .commit = listing.commit,
                                         .name = file,
                                         .blob = blob,
                                         .kind = KindOf(blob, listing.files.at(file)),
                                         .observer = observer},
                                        cache.Blob(blob.id)));
  }
  return cache.Link(listing.commit, file, blob.id);
}

}  // namespace embank
