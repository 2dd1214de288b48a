#include "cli/session.h"

#include <optional>
#include <utility>

#include "absl/time/clock.h"
#include "base/log.h"
#include "base/status.h"
#include "cli/progress.h"
#include "proto/frames.h"
#include "storage/store_folder.h"

namespace embank {

absl::StatusOr<std::unique_ptr<Session>> Session::Open(SessionOptions options) {
  SetLogLevel(LogLevel::kWarning);
  options.daemon.models = {options.view.model};
  options.daemon.on_download = ShowDownloads();
  while (true) {
    EMBANK_ASSIGN_OR_RETURN(std::shared_ptr<const Link> link, Connect(options));
    ViewOptions wanted = options.view;
    wanted.model = link->model;
    absl::StatusOr<RemoteView> view = link->client.MakeView(std::move(wanted));
    if (view.ok())
      return std::unique_ptr<Session>(
          new Session(std::move(options), std::move(link), *std::move(view)));
    if (!absl::IsUnavailable(view.status()) || !options.server.empty()) return view.status();
  }
}

absl::StatusOr<std::shared_ptr<const Session::Link>> Session::Connect(
    const SessionOptions& options) {
  if (options.server.empty()) {
    // The holder of the lock may be starting, perhaps with a download, or may be stopping.
    constexpr absl::Duration kPatienceWithUnreachable = absl::Seconds(20);
    const absl::Time start = absl::Now();
    absl::Time give_up = start + kPatienceWithUnreachable;
    for (bool told = false;; absl::SleepFor(absl::Milliseconds(50))) {
      auto link = OpenOrJoinStore(options);
      if (absl::IsAborted(link.status())) {
        give_up = absl::Now() + kPatienceWithUnreachable;
      } else if (!absl::IsUnavailable(link.status()) || absl::Now() > give_up) {
        return link;
      }
      if (absl::Now() - start > absl::Seconds(2) && !std::exchange(told, true))
        LogWarning("waiting: ", link.status().message());
    }
  }
  EMBANK_ASSIGN_OR_RETURN(Client client,
                          Client::Connect(options.server, {.connect_timeout = absl::Seconds(5),
                                                           .timeout = absl::InfiniteDuration()}));
  return std::make_shared<const Link>(nullptr, std::move(client), options.view.model);
}

// ABORTED while the store's holder is starting, and UNAVAILABLE if it does not answer.
absl::StatusOr<std::shared_ptr<const Session::Link>> Session::OpenOrJoinStore(
    const SessionOptions& options) {
  absl::StatusOr<std::unique_ptr<Daemon>> daemon = Daemon::Start(options.daemon);
  if (!daemon.ok() && !absl::IsAborted(daemon.status()))
    return absl::FailedPreconditionError(daemon.status().message());
  const std::optional<StoreOwner> owner = StoreFolder::ReadOwner(options.daemon.store);
  if (!owner)
    return daemon.ok() ? absl::InternalError("the store's owner.json is gone") : daemon.status();
  if (!owner->IsOnThisHost() && !ConnectUnix(UnixSocketPath(owner->address).value_or("")).ok()) {
    return absl::FailedPreconditionError(absl::StrCat(
        daemon.status().message(), " Run this command there, or name that daemon with --server."));
  }

  const std::string context = absl::StrCat("the store is in use by ", owner->Describe());
  EMBANK_ASSIGN_OR_RETURN(
      Client client,
      Within(context, Client::Connect(owner->address, {.connect_timeout = absl::ZeroDuration(),
                                                       .timeout = absl::InfiniteDuration()})));
  EMBANK_ASSIGN_OR_RETURN(std::string model, client.AddModel(options.view.model));
  return std::make_shared<const Link>(daemon.ok() ? *std::move(daemon) : nullptr, std::move(client),
                                      std::move(model));
}

absl::StatusOr<Batch> Session::Get(std::span<const Input> inputs, bool want_columns) {
  std::shared_ptr<const Link> failed;
  while (true) {
    absl::ReleasableMutexLock lock(mutex_);
    if (link_ == failed) {
      EMBANK_ASSIGN_OR_RETURN(link_, Connect(options_));
    }
    std::shared_ptr<const Link> link = link_;
    lock.Release();
    absl::StatusOr<Batch> batch =
        want_columns ? link->client.Get(view_, inputs) : link->client.Warm(view_, inputs);
    if (!absl::IsUnavailable(batch.status()) || !options_.server.empty() || link->daemon != nullptr)
      return batch;
    failed = std::move(link);
  }
}

}  // namespace embank
