#include "cli/session.h"

#include <algorithm>
#include <utility>

#include "base/status.h"
#include "cli/command.h"
#include "cli/progress.h"
#include "model/model_name.h"

namespace embank {
namespace {

// What a daemon that was given `model` calls it.
std::string ServedName(const std::string& model) {
  const auto [name, fingerprint] = SplitFingerprint(model);
  const std::string alias = SplitAlias(name, ".").first;
  return alias.empty() ? model : absl::StrCat(alias, fingerprint.empty() ? "" : "@", fingerprint);
}

}  // namespace

absl::Status SessionOptions::CheckHasTarget() const {
  return daemon.store.empty() && servers.empty() ? UsageError("--store or --server is required")
                                                 : absl::OkStatus();
}

absl::StatusOr<std::unique_ptr<Session>> Session::Open(SessionOptions options,
                                                       std::span<const PlannedView> plan) {
  options.daemon.models = ModelsOf(plan);
  options.daemon.on_download = ShowDownloads();
  std::unique_ptr<Session> session(new Session(std::move(options)));
  const absl::MutexLock lock(session->mutex_);
  while (true) {
    EMBANK_ASSIGN_OR_RETURN(session->link_, session->Connect());
    absl::Status status = session->Resolve(plan, *session->link_);
    if (status.ok()) return session;
    if (!absl::IsUnavailable(status) || !session->options_.servers.empty()) return status;
  }
}

absl::Status Session::Resolve(std::span<const PlannedView> plan, const StoreLink& link) {
  const std::vector<std::string>& models = options_.daemon.models;
  views_.clear();
  for (const PlannedView& planned : plan) {
    ViewOptions wanted = planned.options;
    wanted.model = link.models[std::ranges::find(models, wanted.model) - models.begin()];
    absl::StatusOr<RemoteView> view = link.client.MakeView(std::move(wanted));
    if (!view.ok()) return plan.size() > 1 ? Within(planned.label, view.status()) : view.status();
    views_.push_back(*std::move(view));
  }
  EMBANK_ASSIGN_OR_RETURN(const v1::GetStatusResponse status, link.client.GetStatus());
  max_loaded_ = status.max_loaded();
  return absl::OkStatus();
}

absl::StatusOr<std::shared_ptr<const StoreLink>> Session::Connect() const {
  if (options_.servers.empty()) {
    EMBANK_ASSIGN_OR_RETURN(StoreLink link, LinkToStore(options_.daemon, options_.is_dry_run));
    return std::make_shared<const StoreLink>(std::move(link));
  }
  EMBANK_ASSIGN_OR_RETURN(
      Client client,
      Client::ConnectToAny(options_.servers, {.connect_timeout = absl::Seconds(5),
                                              .timeout = absl::InfiniteDuration(),
                                              .security = options_.daemon.security}));
  std::vector<std::string> models;
  std::ranges::transform(options_.daemon.models, std::back_inserter(models), ServedName);
  return std::make_shared<const StoreLink>(nullptr, "", std::move(client), std::move(models));
}

absl::Status Session::Sync() {
  const absl::MutexLock lock(mutex_);
  return link_->daemon == nullptr ? absl::OkStatus() : link_->daemon->Sync();
}

absl::StatusOr<std::vector<Batch>> Session::Get(std::span<const RemoteView> views,
                                                std::span<const Input> inputs,
                                                const GetOptions& options) {
  std::shared_ptr<const StoreLink> failed;
  while (true) {
    absl::ReleasableMutexLock lock(mutex_);
    if (link_ == failed) {
      EMBANK_ASSIGN_OR_RETURN(link_, Connect());
    }
    std::shared_ptr<const StoreLink> link = link_;
    lock.Release();
    absl::StatusOr<std::vector<Batch>> batches = link->client.GetEach(views, inputs, options);
    if (!absl::IsUnavailable(batches.status()) || !options_.servers.empty() ||
        link->daemon != nullptr)
      return batches;
    failed = std::move(link);
  }
}

}  // namespace embank
