#include <utility>

#include "absl/time/clock.h"
#include "base/status.h"
#include "net/channel.h"
#include "server/workers/worker.h"

namespace embank {
namespace {

constexpr absl::Duration kConnectTime = absl::Seconds(2);

class RemoteWorker final : public Worker {
 public:
  RemoteWorker(std::string address, const Credentials& credentials) : address_(std::move(address)) {
    channel_ = OpenChannel(address_, kConnectTime, credentials);
  }

  std::string End(absl::Duration /*timeout*/) const override {
    return absl::StrCat("at ", address_, " does not answer");
  }

 private:
  const std::string address_;
};

}  // namespace

absl::StatusOr<std::shared_ptr<Worker>> ConnectToWorker(const std::string& address,
                                                        const Credentials& credentials,
                                                        const IsCancelled& cancelled) {
  auto worker = std::make_shared<RemoteWorker>(address, credentials);
  for (const absl::Time deadline = absl::Now() + kConnectTime; absl::Now() < deadline;) {
    if (cancelled()) return absl::CancelledError("cancelled");
    if (worker->channel().grpc->WaitForConnected(
            absl::ToChronoTime(absl::Now() + kCancelCheckInterval)))
      return worker;
  }
  return absl::UnavailableError(absl::StrCat("the worker ", worker->End(absl::ZeroDuration()),
                                             ". If it uses TLS, check --tls-ca and --tls-cert."));
}

}  // namespace embank
