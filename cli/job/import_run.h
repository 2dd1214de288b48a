#pragma once

#include <cstddef>
#include <cstdint>

#include "absl/status/statusor.h"
#include "cli/job/chunks.h"
#include "cli/job/session.h"
#include "corpus/vectors/vector_file.h"

namespace embank {

// The two passes of an import over its corpus. The arguments must outlive it.
class ImportRun {
 public:
  // `checker` has the view on a store of its own, so that it computes afresh, and so that a refused
  // import leaves nothing behind.
  ImportRun(const Corpus& corpus, VectorFile& vectors, Session& checker);

  // Fails unless the vectors fit the records and the view. It fills `spool`, which may be null.
  // Returns how many it has computed again.
  absl::StatusOr<size_t> Check(DatasetSpool* spool);

  // It may be repeated.
  absl::Status Send(AdminClient::Write<v1::ImportRequest> write);

  // Of the last Send: the records that are bad, or have no vectors in the file.
  int64_t left_out() const { return left_out_; }

 private:
  using VisitChunk = absl::FunctionRef<absl::Status(const Chunk&, int64_t first_position)>;

  // Fails unless the corpus has as many records as the file has inputs.
  absl::Status ForEachChunk(std::string label, DatasetSpool* spool, VisitChunk visit);
  absl::Status AddChunk(const Chunk& chunk, int64_t first, v1::ImportRequest& request);
  absl::Status AddTokens(std::span<const Input> inputs, std::span<v1::PlainEntry* const> entries,
                         std::span<const std::string> locations);

  const Corpus& corpus_;
  VectorFile& vectors_;
  Session& checker_;
  const RemoteView& view_;
  const bool takes_words_;
  const ViewLines lines_;
  int max_tokens_ = 0;
  int64_t left_out_ = 0;
  size_t token_bytes_ = 0;  // In the checker's store.
};

}  // namespace embank
