#include "net/worker_main.h"

#include <grpcpp/grpcpp.h>
#include <malloc.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <climits>
#include <csignal>
#include <cstdlib>

#include "absl/log/initialize.h"
#include "base/system/file.h"
#include "base/system/log.h"
#include "net/address.h"
#include "net/channel.h"

namespace embank {

namespace {

// `port` gets the one that was chosen.
std::unique_ptr<grpc::Server> Listen(const std::string& target, grpc::Service& service,
                                     const Credentials& credentials, int* port) {
  absl::InitializeLog();
  // Otherwise each batch's buffers would be mapped, faulted in page by page, and unmapped.
  mallopt(M_MMAP_THRESHOLD, 32 << 20);
  mallopt(M_TRIM_THRESHOLD, INT_MAX);
  mallopt(M_TOP_PAD, 64 << 20);

  grpc::ServerBuilder builder;
  AddTarget(builder, target, credentials, port);
  auto server = builder.RegisterService(&service).BuildAndStart();
  if (server == nullptr) {
    LogWarning("the worker cannot listen on ", target);
    std::_Exit(EXIT_FAILURE);
  }
  return server;
}

}  // namespace

void ServeAsLoneWorker(const std::string& address, grpc::Service& service,
                       const Credentials& credentials) {
  for (const int signal : {SIGINT, SIGTERM})
    std::signal(signal, [](int) { std::_Exit(EXIT_SUCCESS); });
  int port = 0;
  const auto server = Listen(GrpcTarget(address), service, credentials, &port);
  const std::optional<std::string> path = UnixSocketPath(address);
  if (path) chmod(path->c_str(), S_IRUSR | S_IWUSR);
  LogInfo("listening on ", WithPort(address, port));
  while (true) pause();
}

void ServeAsWorker(const std::string& address, grpc::Service& service) {
  const auto server = Listen(address, service, {}, nullptr);
  WriteAll(STDOUT_FILENO, "listening\n").IgnoreError();

  // Standard input ends when the daemon stops this worker, and also when the daemon is killed.
  std::array<char, 64> ignored{};
  while (ReadSome(STDIN_FILENO, ignored).value_or(0) > 0) {
  }
  // There is nothing to save, and no reason to wait for a batch.
  std::_Exit(EXIT_SUCCESS);
}

}  // namespace embank
