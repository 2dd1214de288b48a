#include "cli/job/models.h"

#include "absl/strings/str_join.h"
#include "base/status.h"
#include "base/text.h"
#include "client/cpp/admin_client.h"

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
  const AdminClient admin(address);
  std::vector<std::string> names;
  for (v1::AddModelRequest& request : requests_) {
    EMBANK_RETURN_IF_ERROR(
        Within(absl::StrCat("model ", Quote(request.model())), CheckUtf8(request.model())));
    if (is_own_daemon) request.clear_device();
    EMBANK_ASSIGN_OR_RETURN(const v1::AddModelResponse response, admin.AddModel(request));
    names.push_back(response.model());
    if (request.dry_run()) continue;
    request.Clear();
    *request.mutable_binding() = response.binding();
  }
  return names;
}

}  // namespace embank
