// Helpers for passing absl::Status upwards.

#pragma once

#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"

#define EMBANK_RETURN_IF_ERROR(expression)                                \
  do {                                                                    \
    if (absl::Status embank_status = (expression); !embank_status.ok()) { \
      return embank_status;                                               \
    }                                                                     \
  } while (false)

#define EMBANK_ASSIGN_OR_RETURN(target, expression) \
  EMBANK_ASSIGN_THROUGH(EMBANK_JOIN(embank_result_, __LINE__), target, expression)

#define EMBANK_JOIN_TOKENS(left, right) left##right
#define EMBANK_JOIN(left, right) EMBANK_JOIN_TOKENS(left, right)
// NOLINTBEGIN(bugprone-macro-parentheses): `target` may be a declaration.
#define EMBANK_ASSIGN_THROUGH(result, target, expression) \
  auto result = (expression);                             \
  if (!result.ok()) return std::move(result).status();    \
  target = *std::move(result)
// NOLINTEND(bugprone-macro-parentheses)

namespace embank {

inline constexpr std::string_view kBusyPayload = "embank/busy";

// The refusal of a call that its client should repeat after a pause. The payload tells so. The
// message's prefix is promised to clients in other languages.
inline absl::Status Busy(std::string_view why) {
  absl::Status status = absl::ResourceExhaustedError(absl::StrCat("busy: ", why));
  status.SetPayload(kBusyPayload, {});
  return status;
}

inline bool IsBusy(const absl::Status& status) {
  return absl::IsResourceExhausted(status) && status.GetPayload(kBusyPayload).has_value();
}

// The same code and payloads, with another message.
inline absl::Status WithMessage(const absl::Status& status, std::string_view message) {
  absl::Status changed(status.code(), message);
  status.ForEachPayload([&changed](std::string_view type, const absl::Cord& value) {
    changed.SetPayload(type, value);
  });
  return changed;
}

// Returns `status` with "context: " before its message. OK stays OK, and busy stays busy.
inline absl::Status Within(std::string_view context, const absl::Status& status) {
  if (status.ok() || IsBusy(status)) return status;
  return WithMessage(status, absl::StrCat(context, ": ", status.message()));
}

template <typename T>
absl::StatusOr<T> Within(std::string_view context, absl::StatusOr<T> result) {
  if (result.ok()) return result;
  return Within(context, result.status());
}

template <typename... Parts>
absl::Status Invalid(const Parts&... parts) {
  return absl::InvalidArgumentError(absl::StrCat(parts...));
}

template <typename... Parts>
absl::Status Unsupported(const Parts&... parts) {
  return absl::UnimplementedError(absl::StrCat(parts...));
}

}  // namespace embank
