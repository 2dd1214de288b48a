#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "absl/status/status.h"
#include "cli/job/chunks.h"
#include "cli/job/cost.h"
#include "cli/job/session.h"
#include "corpus/writer.h"

namespace embank {

// One view's part in an encode, and what has come of it.
struct ViewTask {
  std::string label;  // Empty if it is the only one.
  RemoteView view;
  bool takes_words = false;
  std::unique_ptr<EntryWriter> out;
  std::optional<Cost> cost;  // In a dry run: of the misses.

  uint64_t inputs = 0;
  uint64_t hits = 0;
  uint64_t truncated = 0;
  uint64_t skipped = 0;
  uint64_t passed_over = 0;  // Rows of the files that are no inputs, such as repeated headers.
  uint64_t rows = 0;

  uint64_t misses() const { return inputs - hits - skipped; }
};

struct RunOptions {
  DatasetSpool* spool = nullptr;  // If set, it gets the records.
  bool is_dry = false;
  bool checks_tokens = false;  // Before it computes anything, with CheckTokensAreKnown.
  bool is_repeat = false;      // What is wrong with the files has been told already.
};

// Streams a corpus through a session, in order, and shows its progress.
absl::Status RunEncode(const Corpus& corpus, Session& session, std::span<ViewTask* const> tasks,
                       const RunOptions& options);

}  // namespace embank
