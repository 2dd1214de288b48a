// The two ends of a gRPC connection, to a daemon or to a worker. Credentials count only over TCP.

#pragma once

#include <grpcpp/channel.h>
#include <grpcpp/client_context.h>
#include <grpcpp/server_builder.h>
#include <grpcpp/server_context.h>

#include <memory>
#include <string>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "net/credentials.h"

namespace embank {

struct Channel {
  // Adds the token, if there is one.
  void Sign(grpc::ClientContext& call) const;

  std::shared_ptr<grpc::Channel> grpc;
  std::string token;
};

Channel OpenChannel(const std::string& address, absl::Duration connect_timeout,
                    const Credentials& credentials = {});

// Listens on a GrpcTarget. Once the server is built, `port` has the one that was chosen.
void AddTarget(grpc::ServerBuilder& builder, const std::string& target,
               const Credentials& credentials, int* port);

// Credentials::CheckToken, of a call's metadata.
absl::Status CheckToken(const grpc::ServerContext& call, const Credentials& credentials);

}  // namespace embank
