#pragma once

#include <grpcpp/channel.h>

#include <memory>
#include <string>

#include "absl/status/status.h"
#include "absl/time/time.h"

namespace embank {

// Servers accept a keep-alive ping this often.
inline constexpr int kShortestPingMillis = 10'000;

// Fails unless it could be unix:PATH or HOST:PORT.
absl::Status CheckAddressForm(const std::string& address);

// To a daemon or a worker.
std::shared_ptr<grpc::Channel> OpenChannel(const std::string& address,
                                           absl::Duration connect_timeout);

}  // namespace embank
