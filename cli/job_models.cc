#include "cli/job_models.h"

#include "absl/strings/str_join.h"
#include "base/status.h"
#include "base/text.h"
#include "embank/v1/admin.grpc.pb.h"
#include "proto/channel.h"
#include "proto/convert.h"

namespace embank {

JobModels::JobModels(const DaemonOptions& options, bool is_dry_run) {
  for (const std::string& model : options.models) {
    v1::AddModelRequest& request = requests_.emplace_back();
    request.set_model(model);
    request.set_working_directory(ScrubUtf8(AbsolutePath(".").string()));
    request.set_dry_run(is_dry_run);
    request.set_device(absl::StrJoin(options.worker.devices, ","));
  }
}

absl::StatusOr<std::vector<std::string>> JobModels::AddTo(const std::string& address,
                                                          bool is_own_daemon) {
  v1::AdminService::Stub admin(OpenChannel(address, absl::Seconds(20)).grpc);
  std::vector<std::string> names;
  for (v1::AddModelRequest& request : requests_) {
    EMBANK_RETURN_IF_ERROR(
        Within(absl::StrCat("model ", Quote(request.model())), CheckUtf8(request.model())));
    if (is_own_daemon) request.clear_device();
    grpc::ClientContext call;
    v1::AddModelResponse response;
    const absl::Status status = FromGrpc(admin.AddModel(&call, request, &response));
    // Only a daemon that is stopping cancels a call.
    if (absl::IsCancelled(status)) return absl::UnavailableError(status.message());
    EMBANK_RETURN_IF_ERROR(status);
    names.push_back(response.model());
    if (request.dry_run()) continue;
    request.Clear();
    *request.mutable_binding() = response.binding();
  }
  return names;
}

}  // namespace embank
