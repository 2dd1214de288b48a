#include "model/spec/refusal.h"

#include "absl/strings/cord.h"
#include "base/status.h"
#include "base/text.h"

namespace embank {
namespace {

constexpr std::string_view kNeedsOwnCode = "embank/needs-own-code";

}  // namespace

absl::Status NeedsOwnCode(absl::Status refusal) {
  refusal.SetPayload(kNeedsOwnCode, absl::Cord());
  return refusal;
}

absl::Status WithWayOut(const absl::Status& status, std::string_view name, bool is_pipeline) {
  if (!absl::IsUnimplemented(status)) return status;
  if (status.GetPayload(kNeedsOwnCode)) {
    return Unsupported(status.message(),
                       " Write a function that loads it as its authors do, and name that: --model "
                       "NAME=python:python3:MODULE:FUNCTION.");
  }
  return Unsupported(status.message(),
                     " The worker in Python can run it: --model \"NAME=python:"
                     "python3:embank.worker:",
                     is_pipeline ? "sentence_transformers:" : "transformers:", Printable(name),
                     "\".");
}

}  // namespace embank
