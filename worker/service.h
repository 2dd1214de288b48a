#pragma once

#include <optional>
#include <utility>

#include "absl/status/statusor.h"
#include "embank/worker/v1/worker.grpc.pb.h"
#include "encoder/device.h"
#include "net/credentials.h"
#include "worker/allowed_models.h"

namespace embank {

// The encoder behind the worker protocol.
class WorkerService final : public worker::v1::WorkerService::Service {
 public:
  using Stream = grpc::ServerReaderWriter<worker::v1::EncodeResponse, worker::v1::EncodeRequest>;

  // A device that failed to open fails each stream, which is how its error reaches the user.
  // Without `allowed`, it loads the folders that the daemon names.
  explicit WorkerService(absl::StatusOr<Device> device,
                         std::optional<AllowedModels> allowed = std::nullopt,
                         Credentials credentials = {})
      : device_(std::move(device)),
        allowed_(std::move(allowed)),
        credentials_(std::move(credentials)) {}

  grpc::Status Encode(grpc::ServerContext* context, Stream* stream) override;

 private:
  absl::Status Serve(const grpc::ServerContext& context, Stream& stream);

  const absl::StatusOr<Device> device_;
  const std::optional<AllowedModels> allowed_;
  const Credentials credentials_;
};

}  // namespace embank
