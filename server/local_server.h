#pragma once

#include <list>
#include <thread>

#include "absl/synchronization/notification.h"
#include "absl/time/time.h"
#include "base/file.h"
#include "server/api.h"
#include "server/local_connection.h"

namespace embank {

// Accepts clients of embank/v1/local.proto, and gives each a thread.
class LocalServer {
 public:
  LocalServer(Fd listening, Api& api, Access access);
  ~LocalServer() { Stop(absl::InfinitePast()); }

  // Lets the calls in progress go on until `deadline`, and then cancels them.
  void Stop(absl::Time deadline);

 private:
  struct Client {
    Fd socket;
    absl::Notification left;
    std::jthread thread;
  };

  void Accept(Api& api, Access access);

  const Fd listening_;
  std::list<Client> clients_;  // The accepting thread's, until that is joined.
  std::jthread accepting_;
};

}  // namespace embank
