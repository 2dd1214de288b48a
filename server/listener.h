#pragma once

#include <grpcpp/impl/service_type.h>
#include <grpcpp/server.h>

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "base/system/file.h"
#include "server/core/bank.h"
#include "server/listener_context.h"
#include "server/local/server.h"

namespace embank {

// Serves one address: gRPC with health and reflection, and beside a Unix socket the local protocol.
class Listener {
 public:
  // Fails unless `address` is unix:PATH or HOST:PORT, and free.
  static absl::Status CheckAddress(const std::string& address);

  static absl::StatusOr<std::unique_ptr<Listener>> Start(const std::string& address, Bank& bank,
                                                         ListenerContext& context, Access access);
  ~Listener() { Stop(absl::InfinitePast()); }

  // Lets the calls in progress go on until `deadline`, and then cancels them.
  void Stop(absl::Time deadline);

  // With the port that was chosen, if 0 was asked for.
  const std::string& address() const { return address_; }

 private:
  // It is removed at the end only if it is still the one at its path.
  struct SocketFile {
    explicit SocketFile(const std::string& name);

    fs::path path;
    Fd held;
  };

  Listener(Health& workers, Health& store) : workers_(workers), store_(store) {}

  Health& workers_;
  Health& store_;
  std::string address_;
  std::vector<std::unique_ptr<grpc::Service>> services_;
  std::unique_ptr<grpc::Server> grpc_;
  std::unique_ptr<LocalServer> local_;
  std::vector<SocketFile> socket_files_;
};

}  // namespace embank
