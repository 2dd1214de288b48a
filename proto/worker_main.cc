#include "proto/worker_main.h"

#include <grpcpp/grpcpp.h>
#include <malloc.h>
#include <unistd.h>

#include <array>
#include <climits>
#include <cstdlib>

#include "absl/log/initialize.h"
#include "base/file.h"
#include "base/log.h"

namespace embank {

void ServeAsWorker(const std::string& address, grpc::Service& service) {
  absl::InitializeLog();
  // Otherwise each batch's buffers would be mapped, faulted in page by page, and unmapped.
  mallopt(M_MMAP_THRESHOLD, 32 << 20);
  mallopt(M_TRIM_THRESHOLD, INT_MAX);
  mallopt(M_TOP_PAD, 64 << 20);

  const auto server = grpc::ServerBuilder()
                          .AddListeningPort(address, grpc::InsecureServerCredentials())
                          .SetMaxReceiveMessageSize(-1)
                          .RegisterService(&service)
                          .BuildAndStart();
  if (server == nullptr) {
    LogWarning("the worker cannot listen on ", address);
    std::_Exit(EXIT_FAILURE);
  }
  WriteAll(STDOUT_FILENO, "listening\n").IgnoreError();

  // Standard input ends when the daemon stops this worker, and also when the daemon is killed.
  std::array<char, 64> ignored{};
  while (ReadSome(STDIN_FILENO, ignored).value_or(0) > 0) {
  }
  // There is nothing to save, and no reason to wait for a batch.
  std::_Exit(EXIT_SUCCESS);
}

}  // namespace embank
