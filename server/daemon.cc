#include "server/daemon.h"

#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <thread>
#include <utility>

#include "absl/time/clock.h"
#include "base/hash.h"
#include "base/status.h"
#include "base/system/log.h"
#include "net/address.h"
#include "net/frames.h"
#include "server/core/bank.h"
#include "server/core/models.h"
#include "server/http/listener.h"
#include "server/listener.h"

namespace embank {
namespace {

constexpr std::string_view kOwnSocket = "embank.sock";
constexpr absl::Duration kDrainTime = absl::Seconds(5);

// The store's own folder, unless that would make a socket's path too long.
absl::StatusOr<fs::path> SocketFolder(const StoreFolder& held) {
  const fs::path& store = held.path();
  if ((store / kOwnSocket).string().size() + kLocalSocketSuffix.size() <= kMaxSocketPath)
    return store;
  // A store that takes this one's place gets another folder.
  const std::string identity = absl::StrCat(store.string(), " ", InodeOf(held.database()));
  fs::path folder = absl::StrCat("/tmp/embank-", geteuid(), "-",
                                 Hex(Sha256().Add(identity).Finish()).substr(0, 16));
  mkdir(folder.c_str(), S_IRWXU);
  struct stat found{};
  if (lstat(folder.c_str(), &found) != 0 || found.st_uid != geteuid() ||
      found.st_mode != (S_IFDIR | S_IRWXU)) {
    return absl::PermissionDeniedError(
        absl::StrCat("cannot make the private folder ", folder.string(),
                     " for sockets. Move the store to a shorter path."));
  }
  return folder;
}

absl::Status CheckAddresses(const DaemonOptions& options) {
  for (const std::string& address : options.listen)
    EMBANK_RETURN_IF_ERROR(Listener::CheckAddress(address));
  for (const std::string& address : {options.http, options.metrics}) {
    if (!address.empty()) EMBANK_RETURN_IF_ERROR(HttpListener::CheckAddress(address));
  }
  for (const std::string& address : options.worker.remotes)
    EMBANK_RETURN_IF_ERROR(CheckAddressForm(address));
  return absl::OkStatus();
}

// A daemon with no use for credentials does not read them, whatever the variables say.
absl::StatusOr<Credentials> LoadCredentials(const DaemonOptions& options) {
  std::vector<std::string> ports = options.listen;
  ports.insert(ports.end(), {options.http, options.metrics});
  std::erase_if(ports,
                [](const std::string& each) { return each.empty() || UnixSocketPath(each); });
  if (ports.empty() && options.worker.remotes.empty()) return Credentials();
  EMBANK_ASSIGN_OR_RETURN(Credentials credentials, Credentials::Load(options.security));
  for (const std::string& port : ports) EMBANK_RETURN_IF_ERROR(credentials.CheckMayListen(port));
  if (!options.worker.remotes.empty() && !credentials.token.empty() && credentials.ca.empty())
    LogWarning("without --tls-ca, the token and the texts go to remote workers unencrypted");
  return credentials;
}

void RaiseDescriptorLimit() {
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

}  // namespace

struct Daemon::Parts {
  Parts(std::unique_ptr<ListenerContext> listener_context, std::optional<TemporaryFolder> temporary,
        std::unique_ptr<Store> opened, fs::path sockets, HeldFolder held_sockets,
        const DaemonOptions& options)
      : context(std::move(listener_context)),
        scratch(std::move(temporary)),
        socket_folder(std::move(sockets)),
        worker_socket_folder(std::move(held_sockets)),
        store(std::move(opened)),
        starter(options.worker, worker_socket_folder.path(), context->credentials),
        models(*store, starter, options.on_download),
        bank(*store, models, starter, options.limits, /*is_replica=*/scratch.has_value(),
             absl::StrCat((socket_folder / kOwnSocket).string(), kLocalSocketSuffix)) {}

  const std::unique_ptr<ListenerContext> context;
  const std::optional<TemporaryFolder> scratch;  // A replica's catalog and sockets.
  const fs::path socket_folder;
  // The same, since workers start long after the path led to it.
  const HeldFolder worker_socket_folder;
  const std::unique_ptr<Store> store;
  WorkerStarter starter;
  Models models;
  Bank bank;
  std::unique_ptr<HttpListener> monitoring;
  std::vector<std::unique_ptr<Listener>> listeners;
  std::unique_ptr<HttpListener> http;
};

absl::StatusOr<std::unique_ptr<Daemon>> Daemon::Start(const DaemonOptions& options) {
  // Before a download that could take minutes.
  EMBANK_RETURN_IF_ERROR(CheckAddresses(options));
  auto context = std::make_unique<ListenerContext>(options.limits);
  EMBANK_ASSIGN_OR_RETURN(context->credentials, LoadCredentials(options));
  RaiseDescriptorLimit();
  std::optional<TemporaryFolder> scratch;
  if (options.store.empty()) {
    EMBANK_ASSIGN_OR_RETURN(TemporaryFolder made, TemporaryFolder::Create("embank-replica"));
    scratch.emplace(std::move(made));
  }
  StoreOptions storage = options.storage;
  storage.on_problem = [&health = context->store_health](const std::string& problem) {
    health.Report("store", problem);
  };
  EMBANK_ASSIGN_OR_RETURN(std::unique_ptr<Store> store,
                          Store::Open(scratch ? scratch->path() : options.store, storage));
  EMBANK_ASSIGN_OR_RETURN(fs::path socket_folder, SocketFolder(store->folder()));
  EMBANK_ASSIGN_OR_RETURN(HeldFolder held_sockets, HeldFolder::Open(socket_folder));
  held_sockets.ShareWithChildren();
  auto parts = std::make_unique<Parts>(std::move(context), std::move(scratch), std::move(store),
                                       std::move(socket_folder), std::move(held_sockets), options);

  // First, so that a long download does not pass for a hang.
  if (!options.metrics.empty()) {
    EMBANK_ASSIGN_OR_RETURN(parts->monitoring,
                            HttpListener::Start(options.metrics, parts->bank, *parts->context,
                                                HttpService::kMonitoring));
  }
  if (options.models.empty() && options.serves_remembered)
    EMBANK_RETURN_IF_ERROR(parts->models.AddRemembered());
  for (const std::string& model : options.models)
    EMBANK_RETURN_IF_ERROR(parts->models.Add(model, AbsolutePath(".")).status());

  if (!options.http.empty()) {
    EMBANK_ASSIGN_OR_RETURN(
        parts->http,
        HttpListener::Start(options.http, parts->bank, *parts->context, HttpService::kOpenAi));
  }
  // Adding the models may have taken minutes.
  EMBANK_RETURN_IF_ERROR(parts->store->folder().CheckInPlace());
  const fs::path own_socket = parts->socket_folder / kOwnSocket;
  for (const std::string& address : options.listen) {
    if (AbsolutePath(UnixSocketPath(address).value_or(".")) == own_socket) continue;
    EMBANK_ASSIGN_OR_RETURN(
        std::unique_ptr listener,
        Listener::Start(address, parts->bank, *parts->context, Access::kClient));
    parts->listeners.push_back(std::move(listener));
  }
  EMBANK_ASSIGN_OR_RETURN(
      std::unique_ptr own,
      Listener::Start("unix:" + own_socket.string(), parts->bank, *parts->context, Access::kOwner));
  EMBANK_RETURN_IF_ERROR(parts->store->folder().Announce(own->address()));
  parts->listeners.push_back(std::move(own));
  parts->bank.set_ready(true);
  parts->bank.usage().Hold();  // Being unused starts now.
  return std::unique_ptr<Daemon>(new Daemon(std::move(parts)));
}

absl::Status Daemon::CheckStore(const fs::path& store) { return StoreFolder::Check(store); }

std::optional<DaemonInfo> Daemon::Find(const fs::path& store) {
  const std::optional<StoreOwner> owner = StoreOwner::Read(store);
  if (!owner) return std::nullopt;
  return DaemonInfo{owner->address, owner->Describe(), owner->IsOnThisHost()};
}

bool Daemon::IsUntouchedBackup(const fs::path& store) {
  return StoreFolder::IsUntouchedBackup(store);
}

Daemon::Daemon(std::unique_ptr<Parts> parts) : parts_(std::move(parts)) {}

Daemon::~Daemon() {
  parts_->bank.set_ready(false);
  parts_->starter.MarkStopping();
  const absl::Time deadline = absl::Now() + kDrainTime;
  {
    std::vector<std::jthread> stopping;
    stopping.reserve(parts_->listeners.size());
    for (const auto& listener : parts_->listeners)
      stopping.emplace_back(&Listener::Stop, listener.get(), deadline);
    if (parts_->http != nullptr) parts_->http->Stop(deadline);
  }
  if (parts_->socket_folder != parts_->store->folder().path()) rmdir(parts_->socket_folder.c_str());
}

std::vector<std::string> Daemon::Addresses() const {
  std::vector<std::string> addresses;
  addresses.reserve(parts_->listeners.size());
  for (const auto& listener : parts_->listeners) addresses.push_back(listener->address());
  return addresses;
}

std::string Daemon::HttpUrl() const {
  return parts_->http == nullptr ? "" : parts_->http->url() + "/v1";
}

std::string Daemon::MetricsUrl() const {
  return parts_->monitoring == nullptr ? "" : parts_->monitoring->url() + "/metrics";
}

std::vector<std::string> Daemon::ModelNames() const { return parts_->models.PinnedNames(); }

absl::Status Daemon::Sync() const { return parts_->store->Sync(); }

absl::Duration Daemon::UnusedFor() const { return parts_->bank.usage().UnusedFor(); }

}  // namespace embank
