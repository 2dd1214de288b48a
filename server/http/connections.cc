#include "server/http/connections.h"

#include <netinet/in.h>
#include <sys/socket.h>

#include <system_error>
#include <thread>
#include <utility>

#include "absl/strings/numbers.h"
#include "base/file.h"

namespace embank {

bool ConnectionThreads::Start(std::function<void()> serve) {
  const absl::MutexLock lock(mutex_);
  if (running_ == most_) return false;
  try {
    std::thread([this, serve = std::move(serve)] {
      serve();
      const absl::MutexLock end_lock(mutex_);
      --running_;
    }).detach();
  } catch (const std::system_error&) {
    return false;
  }
  ++running_;
  return true;
}

void ConnectionThreads::AwaitAll() {
  const auto have_ended = [this]() ABSL_SHARED_LOCKS_REQUIRED(mutex_) { return running_ == 0; };
  const absl::MutexLock lock(mutex_, absl::Condition(&have_ended));
}

void CutConnections(int port) {
  std::error_code error;
  for (fs::directory_iterator it("/proc/self/fd", error); !error && it != fs::directory_iterator();
       it.increment(error)) {
    int fd = -1;
    sockaddr_in6 own{};  // IPv4's port is in the same place.
    socklen_t size = sizeof(own);
    if (absl::SimpleAtoi(it->path().filename().string(), &fd) &&
        getsockname(fd, reinterpret_cast<sockaddr*>(&own), &size) == 0 &&
        (own.sin6_family == AF_INET || own.sin6_family == AF_INET6) && ntohs(own.sin6_port) == port)
      shutdown(fd, SHUT_RDWR);
  }
}

}  // namespace embank
