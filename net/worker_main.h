#pragma once

#include <grpcpp/impl/service_type.h>

#include <string>

#include "net/credentials.h"

namespace embank {

// A worker's life, as embank/worker/v1/worker.proto describes it: listens on `address`, says so,
// and exits when standard input ends.
[[noreturn]] void ServeAsWorker(const std::string& address, grpc::Service& service);

// The same for a worker on its own, which exits on SIGTERM or Ctrl-C.
[[noreturn]] void ServeAsLoneWorker(const std::string& address, grpc::Service& service,
                                    const Credentials& credentials);

}  // namespace embank
