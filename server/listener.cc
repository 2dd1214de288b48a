#include "server/listener.h"

#include <grpcpp/ext/proto_server_reflection_plugin.h>
#include <grpcpp/grpcpp.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <mutex>

#include "absl/time/clock.h"
#include "base/status.h"
#include "embank/v1/embank.grpc.pb.h"
#include "embank/worker/v1/worker.grpc.pb.h"
#include "proto/address.h"
#include "proto/channel.h"
#include "proto/frames.h"
#include "server/grpc_services.h"

namespace embank {
namespace {

constexpr int kSpareConnections = 1024;

absl::Status InUse(std::string_view address) {
  return absl::AlreadyExistsError(
      absl::StrCat("cannot listen on ", address,
                   ": the address is already in use. Stop what listens there, or pick another."));
}

// gRPC would take over a live socket without a word, and says nothing of why it failed.
absl::Status CheckUnixPath(const std::string& path) {
  constexpr size_t kLongest = kMaxSocketPath - kLocalSocketSuffix.size();
  if (path.empty() || path.size() > kLongest) {
    return Invalid("cannot listen on unix:", path, ": a socket's path must have 1 to ", kLongest,
                   " bytes.");
  }
  for (const std::string& socket : {path, absl::StrCat(path, kLocalSocketSuffix)}) {
    struct stat file{};
    if (lstat(socket.c_str(), &file) != 0) continue;
    if (!S_ISSOCK(file.st_mode))
      return Invalid("cannot listen on unix:", path, ": ", socket, " exists and is not a socket.");
    const absl::Status reached = ConnectUnix(socket).status();
    if (reached.ok() || absl::IsPermissionDenied(reached)) return InUse("unix:" + path);
  }
  return absl::OkStatus();
}

absl::Status CheckTcpAddress(const std::string& address) {
  EMBANK_ASSIGN_OR_RETURN(const std::shared_ptr found, ResolveListener(address));
  absl::Status failure;
  bool bound = false;
  for (const addrinfo* each = found.get(); each != nullptr; each = each->ai_next) {
    const Fd probe(socket(each->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0));
    const int yes = 1;
    setsockopt(probe.get(), SOL_SOCKET, SO_REUSEADDR, &yes, sizeof(yes));
    if (bind(probe.get(), each->ai_addr, each->ai_addrlen) == 0) {
      bound = true;
    } else {
      failure = errno == EADDRINUSE ? InUse(address)
                                    : ErrnoError(absl::StrCat("cannot listen on ", address));
      if (absl::IsAlreadyExists(failure)) return failure;
    }
  }
  return bound ? absl::OkStatus() : failure;
}

}  // namespace

absl::Status Listener::CheckAddress(const std::string& address) {
  const std::optional<std::string> path = UnixSocketPath(address);
  return path ? CheckUnixPath(*path) : CheckTcpAddress(address);
}

absl::StatusOr<std::unique_ptr<Listener>> Listener::Start(const std::string& address, Api& api,
                                                          PortRules& rules, Access access) {
  static std::once_flag plugins;
  std::call_once(plugins, [] {
    grpc::EnableDefaultHealthCheckService(true);
    grpc::reflection::InitProtoReflectionServerBuilderPlugin();
  });
  EMBANK_RETURN_IF_ERROR(CheckAddress(address));
  std::unique_ptr<Listener> listener(
      new Listener(api.bank().workers().health(), rules.store_health));
  const std::optional<std::string> path = UnixSocketPath(address);
  // First, so that a client that finds the gRPC socket finds the faster one too.
  if (path) {
    listener->local_path_ = absl::StrCat(*path, kLocalSocketSuffix);
    unlink(listener->local_path_.c_str());
    EMBANK_ASSIGN_OR_RETURN(Fd socket, ListenUnix(listener->local_path_));
    listener->local_ = std::make_unique<LocalServer>(std::move(socket), api, rules.limits, access);
  }

  listener->services_.push_back(
      MakeBankService(api, rules.limits, path ? Credentials() : rules.credentials));
  if (access == Access::kOwner) listener->services_.push_back(MakeAdminService(api));
  grpc::ServerBuilder builder;
  int port = 0;
  AddTarget(builder, GrpcTarget(address), rules.credentials, &port);
  // A connection without a call holds no thread, and can't be told why it is refused.
  builder.AddChannelArgument(GRPC_ARG_MAX_ALLOWED_INCOMING_CONNECTIONS,
                             rules.limits.max_connections + kSpareConnections);
  const int stall_millis = static_cast<int>(
      absl::ToInt64Milliseconds(std::min(rules.limits.stall_timeout, absl::Hours(24))));
  builder.AddChannelArgument(GRPC_ARG_SERVER_HANDSHAKE_TIMEOUT_MS, stall_millis);
  builder.AddChannelArgument(GRPC_ARG_MAX_CONNECTION_IDLE_MS, 10 * stall_millis);
  builder.SetSyncServerOption(grpc::ServerBuilder::MAX_POLLERS, 8);  // Fewer threads come and go.
  for (const auto& service : listener->services_) builder.RegisterService(service.get());
  listener->grpc_ = builder.BuildAndStart();
  if (listener->grpc_ == nullptr)
    return absl::FailedPreconditionError(absl::StrCat("cannot listen on ", address, "."));
  if (path) chmod(path->c_str(), S_IRUSR | S_IWUSR);
  grpc::HealthCheckServiceInterface* const health = listener->grpc_->GetHealthCheckService();
  health->SetServingStatus(v1::BankService::service_full_name(), true);
  listener->workers_.Watch(listener.get(), [health](bool is_healthy) {
    health->SetServingStatus(worker::v1::WorkerService::service_full_name(), is_healthy);
  });
  listener->store_.Watch(listener.get(), [health](bool is_healthy) {
    health->SetServingStatus("embank.store", is_healthy);
  });
  listener->address_ = WithPort(address, port);
  return listener;
}

void Listener::Stop(absl::Time deadline) {
  workers_.Watch(this, nullptr);
  store_.Watch(this, nullptr);
  if (local_ != nullptr) unlink(local_path_.c_str());
  if (grpc_ != nullptr) grpc_->Shutdown(absl::ToChronoTime(std::max(deadline, absl::Now())));
  if (local_ != nullptr) local_->Stop(deadline);
  local_.reset();
  grpc_.reset();
}

}  // namespace embank
