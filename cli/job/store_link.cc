#include "cli/job/store_link.h"

#include <optional>
#include <utility>

#include "absl/time/clock.h"
#include "base/status.h"
#include "base/system/log.h"
#include "cli/command.h"
#include "net/address.h"
#include "net/frames.h"

namespace embank {
namespace {

// ABORTED while the store's holder is starting, and UNAVAILABLE if it does not answer.
absl::StatusOr<StoreLink> OpenOrJoin(const DaemonOptions& options) {
  absl::StatusOr<std::unique_ptr<Daemon>> daemon = Daemon::Start(options);
  if (absl::IsUnavailable(daemon.status()))
    return absl::FailedPreconditionError(daemon.status().message());
  if (!daemon.ok() && !absl::IsAborted(daemon.status())) return daemon.status();
  std::string address;
  std::string context = "the store";
  if (daemon.ok()) {
    address = (*daemon)->Addresses().back();
  } else {
    const std::optional<DaemonInfo> owner = Daemon::Find(options.store);
    if (!owner) return daemon.status();
    if (!owner->is_on_this_host && !ConnectUnix(UnixSocketPath(owner->address).value_or("")).ok()) {
      return absl::FailedPreconditionError(
          absl::StrCat(daemon.status().message(),
                       " Run this command there, or name that daemon with --server."));
    }
    if (owner->address.empty()) {
      return absl::UnavailableError(absl::StrCat(daemon.status().message(),
                                                 " That process opened it at another path, before "
                                                 "it was moved or linked here. Stop the process."));
    }
    address = owner->address;
    context = absl::StrCat("the store is in use by ", owner->description);
  }
  EMBANK_ASSIGN_OR_RETURN(
      Client client,
      Within(context, Client::Connect(address, {.connect_timeout = absl::ZeroDuration(),
                                                .timeout = absl::InfiniteDuration()})));
  return StoreLink{daemon.ok() ? *std::move(daemon) : nullptr, address, std::move(client)};
}

}  // namespace

absl::StatusOr<StoreLink> LinkToStore(const DaemonOptions& options) {
  SetLogLevel(LogLevel::kWarning);
  // The holder of the lock may be starting, perhaps with a download, or may be stopping.
  constexpr absl::Duration kUnreachableTimeout = absl::Seconds(20);
  const absl::Time start = absl::Now();
  absl::Time give_up = start + kUnreachableTimeout;
  for (bool told = false;; absl::SleepFor(absl::Milliseconds(50))) {
    absl::StatusOr<StoreLink> link = OpenOrJoin(options);
    if (absl::IsAborted(link.status())) {
      give_up = absl::Now() + kUnreachableTimeout;
    } else if (!absl::IsUnavailable(link.status()) || absl::Now() > give_up) {
      return link;
    }
    if (absl::Now() - start > absl::Seconds(2) && !std::exchange(told, true))
      LogWarning("waiting: ", link.status().message());
  }
}

absl::Status Administer(DaemonOptions options, StoreUse use,
                        absl::FunctionRef<absl::Status(const AdminClient&)> work) {
  if (options.store.empty()) return UsageError("--store is required");
  if (use != StoreUse::kCreate) EMBANK_RETURN_IF_ERROR(Daemon::CheckStore(options.store));
  options.serves_remembered = false;
  if (use == StoreUse::kRead && Daemon::IsUntouchedBackup(options.store))
    options.storage.base = std::exchange(options.store, {});
  while (true) {
    absl::StatusOr<StoreLink> link = LinkToStore(options);
    const bool takes_no_writes =
        absl::IsPermissionDenied(link.status()) || absl::IsResourceExhausted(link.status());
    if (takes_no_writes && use == StoreUse::kRead && !options.store.empty()) {
      options.storage.base = std::exchange(options.store, {});
      continue;
    }
    EMBANK_RETURN_IF_ERROR(link.status());
    const absl::Status status = work(AdminClient(link->address));
    if (!absl::IsUnavailable(status) || link->daemon != nullptr) return status;
  }
}

absl::StatusOr<v1::MergeResponse> MergeStore(const AdminClient& admin, const fs::path& source,
                                             const v1::MergeRequest& request) {
  absl::StatusOr<v1::MergeResponse> counts = admin.Merge(source, request);
  if (!absl::IsAborted(counts.status())) return counts;
  // Its holder makes a backup. Within the store, that takes only links.
  EMBANK_ASSIGN_OR_RETURN(const TemporaryFolder scratch,
                          TemporaryFolder::Create(AbsolutePath(source) / "merging"));
  const std::string backup = scratch.path() / "store";
  EMBANK_RETURN_IF_ERROR(
      Administer({.store = source}, StoreUse::kChange,
                 [&](const AdminClient& holder) { return holder.Backup(backup); }));
  return admin.Merge(backup, request);
}

}  // namespace embank
