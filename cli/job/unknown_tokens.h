// Whether a model's tokenizer knows the text of a corpus.

#pragma once

#include <span>

#include "absl/status/status.h"
#include "cli/job/session.h"

namespace embank {

// Refuses `sample` if unknown tokens stand for most of its characters. It starts the model's
// worker, and needs a session with a store, from which it removes the tokens again. If it can't get
// the tokens, it leaves the error to the request for vectors.
absl::Status CheckTokensAreKnown(Session& session, const RemoteView& view,
                                 std::span<const Input> sample);

}  // namespace embank
