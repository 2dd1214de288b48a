#include "net/channel.h"

#include <grpcpp/grpcpp.h>

#include <algorithm>

#include "net/address.h"
#include "proto/convert.h"

namespace embank {
namespace {

constexpr int kShortestPingMillis = 10'000;
constexpr const char* kAuthorization = "authorization";

std::shared_ptr<grpc::ServerCredentials> ServerTls(const Credentials& credentials) {
  grpc::SslServerCredentialsOptions tls(
      credentials.client_ca.empty() ? GRPC_SSL_DONT_REQUEST_CLIENT_CERTIFICATE
                                    : GRPC_SSL_REQUEST_AND_REQUIRE_CLIENT_CERTIFICATE_AND_VERIFY);
  tls.pem_root_certs = credentials.client_ca;
  tls.pem_key_cert_pairs = {{.private_key = credentials.key, .cert_chain = credentials.cert}};
  return grpc::SslServerCredentials(tls);
}

}  // namespace

void Channel::Sign(grpc::ClientContext& call) const {
  if (!token.empty()) call.AddMetadata(kAuthorization, "Bearer " + token);
}

Channel OpenChannel(const std::string& address, absl::Duration connect_timeout,
                    const Credentials& credentials) {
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
  const bool is_tcp = !UnixSocketPath(address);
  const auto transport = is_tcp && !credentials.ca.empty()
                             ? grpc::SslCredentials({.pem_root_certs = credentials.ca,
                                                     .pem_private_key = credentials.key,
                                                     .pem_cert_chain = credentials.cert})
                             : grpc::InsecureChannelCredentials();
  return {.grpc = grpc::CreateCustomChannel(GrpcTarget(address), transport, arguments),
          .token = is_tcp ? credentials.token : ""};
}

void AddTarget(grpc::ServerBuilder& builder, const std::string& target,
               const Credentials& credentials, int* port) {
  const bool is_tcp = !UnixSocketPath(target);
  builder.AddListeningPort(target,
                           is_tcp && !credentials.cert.empty() ? ServerTls(credentials)
                                                               : grpc::InsecureServerCredentials(),
                           port);
  builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MIN_RECV_PING_INTERVAL_WITHOUT_DATA_MS,
                             kShortestPingMillis);
  // Frees what a peer holds when its host has gone away.
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIME_MS,
                             is_tcp ? 6 * kShortestPingMillis : INT_MAX);
  builder.SetMaxReceiveMessageSize(kMaxRequestBytes);
}

absl::Status CheckToken(const grpc::ServerContext& call, const Credentials& credentials) {
  if (credentials.token.empty()) return absl::OkStatus();
  const auto found = call.client_metadata().find(kAuthorization);
  return credentials.CheckToken(found == call.client_metadata().end()
                                    ? std::string_view()
                                    : std::string_view(found->second.data(), found->second.size()));
}

}  // namespace embank
