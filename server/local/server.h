#pragma once

#include <deque>
#include <list>
#include <thread>

#include "absl/synchronization/notification.h"
#include "absl/time/time.h"
#include "base/system/file.h"
#include "server/core/bank.h"
#include "server/core/limits.h"
#include "server/local/connection.h"

namespace embank {

// Accepts clients of embank/v1/local.proto, and gives each a thread.
class LocalServer {
 public:
  LocalServer(Fd listening, Bank& bank, const Limits& limits, Access access);
  ~LocalServer() { Stop(absl::InfinitePast()); }

  // Lets the calls in progress go on until `deadline`, and then cancels them.
  void Stop(absl::Time deadline);

 private:
  struct Client {
    Fd socket;
    absl::Notification left;
    std::jthread thread;
  };

  void Accept(Bank& bank, Access access);
  void Refuse(Fd socket, const absl::Status& refusal);

  const Fd listening_;
  const timeval stall_timeout_;
  Limiter limiter_;
  // These two are the accepting thread's, until that is joined.
  std::list<Client> clients_;
  std::deque<Fd> refused_;
  std::jthread accepting_;
};

}  // namespace embank
