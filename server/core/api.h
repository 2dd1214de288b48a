#pragma once

#include <atomic>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "absl/time/clock.h"
#include "absl/time/time.h"
#include "embank/v1/embank.pb.h"
#include "server/core/admin.h"
#include "server/core/bank.h"
#include "server/core/limits.h"
#include "server/core/models.h"

namespace embank {

// Tells for how long a daemon has had no client. Thread-safe.
class Usage {
 public:
  // The daemon is in use for as long as the result lives.
  std::shared_ptr<void> Hold();
  absl::Duration UnusedFor() const;

 private:
  std::atomic<int> holds_ = 0;
  std::atomic<int64_t> last_release_nanos_ = absl::GetCurrentTimeNanos();
};

// Whose a socket is. Only the store's owner may name models, and use the AdminService.
enum class Access { kClient, kOwner };

// The calls of embank.v1, whichever way they arrive. Thread-safe.
class Api {
 public:
  Api(Bank& bank, Models& models, Admin& admin, const Limits& limits, std::string local_socket);

  absl::StatusOr<v1::ResolveViewResponse> ResolveView(const v1::ResolveViewRequest& request,
                                                      Access access);
  // Checks its size and resolves its views, for Bank::Get.
  absl::StatusOr<Bank::Request> Accept(const v1::GetRequest& request, Access access);
  v1::GetStatusResponse GetStatus() const;

  // False while the daemon starts and stops.
  bool is_ready() const { return is_ready_; }
  void set_ready(bool is_ready) { is_ready_ = is_ready; }

  Admin& admin() { return admin_; }
  Bank& bank() { return bank_; }
  Gate& shared_memory() { return shared_memory_; }
  Usage& usage() { return usage_; }

 private:
  absl::StatusOr<BoundView> Resolve(const v1::View& view, Access access);

  Bank& bank_;
  Models& models_;
  Admin& admin_;
  Gate shared_memory_;
  Usage usage_;
  const std::string local_socket_;
  const std::string instance_;
  const absl::Time start_ = absl::Now();
  std::atomic<bool> is_ready_ = false;
};

}  // namespace embank
