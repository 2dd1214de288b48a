// Between the messages of embank.v1 and the plain types of base/.

#pragma once

#include <grpcpp/support/status.h>

#include <optional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "base/entry.h"
#include "base/input.h"
#include "base/status.h"
#include "base/view.h"
#include "embank/v1/embank.pb.h"

namespace embank {

// The largest request that a daemon accepts. Clients split longer lists of inputs.
inline constexpr size_t kMaxRequestBytes = size_t{64} << 20;
inline constexpr size_t kMaxRequestInputs = 1 << 16;
inline constexpr size_t kMaxRequestViews = 64;
inline constexpr size_t kMaxReplyBytes = kMaxRequestViews * kMaxEntryBytes;

grpc::Status ToGrpc(const absl::Status& status);
absl::Status FromGrpc(const grpc::Status& status);

v1::Error ToProto(const absl::Status& status);
absl::Status FromProto(const v1::Error& error);

absl::Status UnknownFieldError(const google::protobuf::Message& message);

// Passing over a field of a later version would do something else than its sender asked for. This
// does not look into the messages that these hold.
template <typename First, typename... Rest>
absl::Status CheckKnownFields(const First& first, const Rest&... rest) {
  if (!first.unknown_fields().empty()) return UnknownFieldError(first);
  if constexpr (sizeof...(rest) > 0) return CheckKnownFields(rest...);
  return absl::OkStatus();
}

v1::Input ToProto(const Input& input);
// An input with no field at all is the empty text, as proto3's JSON and defaults would have it.
absl::StatusOr<Input> FromProto(const v1::Input& input);

v1::View ToProto(const ViewOptions& options);
absl::StatusOr<ViewOptions> FromProto(const v1::View& view);

v1::RowFormat ToProto(const RowFormat& format);
absl::StatusOr<RowFormat> FromProto(const v1::RowFormat& format);

v1::ResolveViewResponse ToProto(const ViewInfo& info);
absl::StatusOr<ViewInfo> FromProto(const v1::ResolveViewResponse& response);

// The enums of base/options.h have the numbers of the wire.
template <typename Enum>
absl::StatusOr<Enum> EnumFromProto(std::string_view field, int number) {
  if (const std::optional<Enum> value = FromNumber<Enum>(number)) return *value;
  return Invalid(field, " has the value ", number,
                 ", which embank " EMBANK_VERSION " does not know.");
}

// The field of `message` that holds `column`, which is not kValues.
template <typename Message>
std::string* MutableColumn(Message& message, Column column) {
  switch (column) {
    case kTokenIds:
      return message.mutable_token_ids();
    case kOffsets:
      return message.mutable_offsets();
    case kWordIds:
      return message.mutable_word_ids();
    case kScales:
      return message.mutable_scales();
    case kTypeIds:
      return message.mutable_type_ids();
    default:
      return message.mutable_empty_words();
  }
}

}  // namespace embank
