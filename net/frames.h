// The sockets and framing of embank/v1/local.proto.

#pragma once

#include <google/protobuf/message_lite.h>
#include <sys/un.h>

#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "base/system/file.h"

namespace embank {

inline constexpr std::string_view kLocalSocketSuffix = ".local";
inline constexpr size_t kMaxSocketPath = sizeof(sockaddr_un::sun_path) - 1;
inline constexpr size_t kSlotsPerConnection = 8;

absl::StatusOr<Fd> ConnectUnix(const std::string& path);
// Only this user can connect to the socket.
absl::StatusOr<Fd> ListenUnix(const std::string& path);

// Passes `attached` along if it is a descriptor. Any failure is UNAVAILABLE.
absl::Status SendFrame(int socket, const google::protobuf::MessageLite& message, int attached = -1);

// Returns the descriptor that came with the message, if one did. The end of the stream is
// UNAVAILABLE.
absl::StatusOr<Fd> ReceiveFrame(int socket, google::protobuf::MessageLite& message);

}  // namespace embank
