// Addresses, which are unix:PATH or HOST:PORT.

#pragma once

#include <netdb.h>

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace embank {

// Fails unless it could be either.
absl::Status CheckAddressForm(const std::string& address);

// The PATH of "unix:PATH" or "unix://PATH"; nothing for another kind of address.
std::optional<std::string> UnixSocketPath(std::string_view address);

// `address` as gRPC wants it: as a URI, in which some characters of a path must be escaped.
std::string GrpcTarget(const std::string& address);

struct HostAndPort {
  std::string host;  // Without the brackets of IPv6.
  int port = 0;
};
absl::StatusOr<HostAndPort> SplitPort(const std::string& address);

// For a server that asked for port 0 and was given `port`.
std::string WithPort(const std::string& address, int port);

// These two are for a HOST:PORT to listen on.
absl::StatusOr<std::shared_ptr<const addrinfo>> ResolveListener(const std::string& address);
absl::StatusOr<bool> IsLoopback(const std::string& address);

}  // namespace embank
