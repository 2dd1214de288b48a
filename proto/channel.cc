#include "proto/channel.h"

#include <grpcpp/grpcpp.h>

#include <algorithm>

#include "base/status.h"
#include "base/text.h"
#include "proto/frames.h"

namespace embank {

absl::Status CheckAddressForm(const std::string& address) {
  if (address.find(':') != std::string::npos) return absl::OkStatus();
  return Invalid(Quote(address), " is not an address. Use unix:PATH or HOST:PORT.");
}

std::shared_ptr<grpc::Channel> OpenChannel(const std::string& address,
                                           absl::Duration connect_timeout) {
  grpc::ChannelArguments arguments;
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  // Otherwise it would inherit the back-off of an earlier channel to this address.
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  // Despite its name, this bounds one attempt to connect.
  arguments.SetInt(GRPC_ARG_MIN_RECONNECT_BACKOFF_MS,
                   static_cast<int>(absl::ToInt64Milliseconds(
                       std::clamp(connect_timeout, absl::Seconds(1), absl::Seconds(20)))));
  // Notices a host that has gone away during a long call.
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIME_MS, 3 * kShortestPingMillis);
  arguments.SetInt(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  // A worker's result can be as large as an entry.
  arguments.SetMaxReceiveMessageSize(-1);
  return grpc::CreateCustomChannel(GrpcTarget(address), grpc::InsecureChannelCredentials(),
                                   arguments);
}

}  // namespace embank
