#include "cli/job/session.h"

#include <algorithm>
#include <utility>

#include "base/model.h"
#include "base/status.h"
#include "cli/command.h"
#include "cli/job/progress.h"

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

absl::Status SessionOptions::CheckHasStore(std::string_view what) const {
  if (!daemon.store.empty() && servers.empty()) return absl::OkStatus();
  return UsageError(absl::StrCat(what, " is for a store's owner, and needs --store"));
}

absl::StatusOr<std::unique_ptr<Session>> Session::Open(SessionOptions options,
                                                       std::span<const PlannedView> plan) {
  options.daemon.models = ModelsOf(plan);
  options.daemon.on_download = ShowDownloads();
  std::unique_ptr<Session> session(new Session(std::move(options)));
  const absl::MutexLock lock(session->mutex_);
  while (true) {
    EMBANK_RETURN_IF_ERROR(session->Connect());
    absl::Status status = session->Resolve(plan, session->link_->store);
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

absl::Status Session::Connect() {
  EMBANK_ASSIGN_OR_RETURN(StoreLink store,
                          options_.servers.empty() ? ConnectToStore() : ConnectToServer());
  // If this fails, so will the next call, which then connects again.
  const v1::GetStatusResponse status = store.client.GetStatus().value_or(v1::GetStatusResponse());
  link_ = std::make_shared<const Link>(std::move(store), status.instance());
  return absl::OkStatus();
}

absl::StatusOr<StoreLink> Session::ConnectToStore() {
  DaemonOptions options = options_.daemon;
  options.models.clear();
  options.serves_remembered = false;
  constexpr int kMostLosses = 5;
  for (int losses = 1;; ++losses) {
    EMBANK_ASSIGN_OR_RETURN(StoreLink link, LinkToStore(options));
    absl::StatusOr<std::vector<std::string>> names =
        models_.AddTo(link.address, /*is_own_daemon=*/link.daemon != nullptr);
    if (absl::IsUnavailable(names.status()) && losses < kMostLosses) continue;
    EMBANK_ASSIGN_OR_RETURN(link.models, std::move(names));
    return link;
  }
}

absl::StatusOr<StoreLink> Session::ConnectToServer() const {
  EMBANK_ASSIGN_OR_RETURN(
      Client client,
      Client::ConnectToAny(options_.servers, {.connect_timeout = absl::Seconds(5),
                                              .timeout = absl::InfiniteDuration(),
                                              .security = options_.daemon.security}));
  std::vector<std::string> models;
  std::ranges::transform(options_.daemon.models, std::back_inserter(models), ServedName);
  return StoreLink{nullptr, "", std::move(client), std::move(models)};
}

absl::Status Session::Sync() {
  const absl::MutexLock lock(mutex_);
  return link_->store.daemon == nullptr ? absl::OkStatus() : link_->store.daemon->Sync();
}

bool Session::Link::HasLostItsDaemon(const absl::StatusOr<std::vector<Batch>>& reply) const {
  if (absl::IsUnavailable(reply.status())) return true;
  // A new connection may have reached the next daemon, which lacks the models as yet.
  const auto lacks_model = [](const Batch& batch) {
    return std::ranges::any_of(batch.outcomes, [](const Outcome& outcome) {
      return absl::IsFailedPrecondition(outcome.entry.status());
    });
  };
  if (reply.ok() && std::ranges::none_of(*reply, lacks_model)) return false;
  const absl::StatusOr<v1::GetStatusResponse> status = store.client.GetStatus();
  return !status.ok() || status->instance() != instance;
}

absl::StatusOr<std::vector<Batch>> Session::Get(std::span<const RemoteView> views,
                                                std::span<const Input> inputs,
                                                const GetOptions& options) {
  std::shared_ptr<const Link> failed;
  while (true) {
    EMBANK_ASSIGN_OR_RETURN(std::shared_ptr<const Link> link, LinkAfter(failed));
    absl::StatusOr<std::vector<Batch>> batches = link->store.client.GetEach(views, inputs, options);
    if (!options_.servers.empty() || link->store.daemon != nullptr ||
        !link->HasLostItsDaemon(batches))
      return batches;
    failed = std::move(link);
  }
}

absl::StatusOr<std::shared_ptr<const Session::Link>> Session::LinkAfter(
    const std::shared_ptr<const Link>& failed) {
  const absl::MutexLock lock(mutex_);
  if (link_ == failed) EMBANK_RETURN_IF_ERROR(Connect());
  return link_;
}

absl::StatusOr<RemoteView> Session::MakeView(ViewOptions options) {
  EMBANK_ASSIGN_OR_RETURN(const std::shared_ptr<const Link> link, LinkAfter(nullptr));
  return link->store.client.MakeView(std::move(options));
}

absl::Status Session::Administer(absl::FunctionRef<absl::Status(const AdminClient&)> work) {
  for (std::shared_ptr<const Link> link;;) {
    EMBANK_ASSIGN_OR_RETURN(link, LinkAfter(link));
    const absl::Status status = work(AdminClient(link->store.address));
    if (!absl::IsUnavailable(status) || link->store.daemon != nullptr) return status;
  }
}

}  // namespace embank
