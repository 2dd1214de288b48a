#include "worker/allowed_models.h"

#include <utility>

#include "base/status.h"
#include "base/system/log.h"
#include "base/text.h"
#include "model/hub/hub.h"
#include "model/inspect.h"

namespace embank {
namespace {

absl::StatusOr<HubModel> Locate(const std::string& model) {
  if (const HubName name = SplitRevision(model); !IsDirectory(model) && name.IsValid())
    return FetchFromHub(name, nullptr);
  HubModel found{.folder = AbsolutePath(model)};
  EMBANK_ASSIGN_OR_RETURN(found.spec, InspectFolder(found.folder));
  return found;
}

}  // namespace

absl::StatusOr<AllowedModels> AllowedModels::Load(std::span<const std::string> models) {
  AllowedModels allowed;
  for (const std::string& model : models) {
    EMBANK_ASSIGN_OR_RETURN(HubModel found,
                            Within(absl::StrCat("model ", Quote(model)), Locate(model)));
    LogInfo("computing ", model, "@", found.spec.description.fingerprint);
    allowed.folders_[found.spec.description.fingerprint] = std::move(found.folder);
  }
  return allowed;
}

absl::StatusOr<fs::path> AllowedModels::Find(const std::string& fingerprint) const {
  if (const auto found = folders_.find(fingerprint); found != folders_.end()) return found->second;
  return absl::NotFoundError(absl::StrCat("the worker has no model with the fingerprint ",
                                          Quote(fingerprint), ". Start it with that --model."));
}

}  // namespace embank
