#include "server/listener.h"

#include <fcntl.h>
#include <grpcpp/ext/proto_server_reflection_plugin.h>
#include <grpcpp/grpcpp.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <mutex>
#include <utility>

#include "absl/time/clock.h"
#include "base/status.h"
#include "embank/v1/embank.grpc.pb.h"
#include "embank/worker/v1/worker.grpc.pb.h"
#include "net/address.h"
#include "net/channel.h"
#include "net/frames.h"
#include "server/grpc/services.h"
#include "storage/folder/held_folder.h"

namespace embank {
namespace {

// Reflection checks no token, and each of its streams holds a thread.
class WithoutReflection final : public grpc::ServerBuilderOption {
 public:
  void UpdateArguments(grpc::ChannelArguments* /*arguments*/) override {}
  void UpdatePlugins(std::vector<std::unique_ptr<grpc::ServerBuilderPlugin>>* plugins) override {
    std::erase_if(*plugins,
                  [](const auto& plugin) { return plugin->name() == "proto_server_reflection"; });
  }
};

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

// No longer than the path of the local protocol's socket.
std::string TemporaryPathBeside(const std::string& path) {
  constexpr uint32_t kNames = 1 << (4 * (kLocalSocketSuffix.size() - 1));
  return absl::StrCat(path, ".", absl::Hex(absl::GetCurrentTimeNanos() % kNames));
}

}  // namespace

Listener::SocketFile::SocketFile(const std::string& name)
    : path(AbsolutePath(name)), held(open(name.c_str(), O_PATH | O_CLOEXEC)) {}

absl::Status Listener::CheckAddress(const std::string& address) {
  const std::optional<std::string> path = UnixSocketPath(address);
  return path ? CheckUnixPath(*path) : CheckTcpAddress(address);
}

absl::StatusOr<std::unique_ptr<Listener>> Listener::Start(const std::string& address, Bank& bank,
                                                          ListenerContext& context, Access access) {
  static std::once_flag plugins;
  std::call_once(plugins, [] {
    grpc::EnableDefaultHealthCheckService(true);
    grpc::reflection::InitProtoReflectionServerBuilderPlugin();
  });
  EMBANK_RETURN_IF_ERROR(CheckAddress(address));
  std::unique_ptr<Listener> listener(new Listener(bank.worker_health(), context.store_health));
  const std::optional<std::string> path = UnixSocketPath(address);
  // First, so that a client that finds the gRPC socket finds the faster one too.
  if (path) {
    const std::string local_path = absl::StrCat(*path, kLocalSocketSuffix);
    unlink(local_path.c_str());
    EMBANK_ASSIGN_OR_RETURN(Fd socket, ListenUnix(local_path));
    listener->socket_files_.emplace_back(local_path);
    listener->local_ =
        std::make_unique<LocalServer>(std::move(socket), bank, context.limits, access);
  }

  listener->services_.push_back(
      MakeBankService(bank, context.limits, path ? Credentials() : context.credentials, access));
  if (access == Access::kOwner) listener->services_.push_back(MakeAdminService(bank));
  grpc::ServerBuilder builder;
  int port = 0;
  // When gRPC stops, it removes whatever socket is at its path by then, which may be another
  // daemon's. So it gets a path that nothing will have again.
  const std::string first_path = path ? TemporaryPathBeside(*path) : "";
  AddTarget(builder, GrpcTarget(path ? "unix:" + first_path : address), context.credentials, &port);
  // A connection without a call holds no thread, and can't be told why it is refused.
  builder.AddChannelArgument(GRPC_ARG_MAX_ALLOWED_INCOMING_CONNECTIONS,
                             context.limits.max_connections + kSpareConnections);
  const int stall_millis = static_cast<int>(
      absl::ToInt64Milliseconds(std::min(context.limits.stall_timeout, absl::Hours(24))));
  builder.AddChannelArgument(GRPC_ARG_SERVER_HANDSHAKE_TIMEOUT_MS, stall_millis);
  builder.AddChannelArgument(GRPC_ARG_MAX_CONNECTION_IDLE_MS, 10 * stall_millis);
  if (!path && !context.credentials.token.empty())
    builder.SetOption(std::make_unique<WithoutReflection>());
  builder.SetSyncServerOption(grpc::ServerBuilder::MAX_POLLERS, 8);  // Fewer threads come and go.
  for (const auto& service : listener->services_) builder.RegisterService(service.get());
  listener->grpc_ = builder.BuildAndStart();
  if (listener->grpc_ == nullptr)
    return absl::FailedPreconditionError(absl::StrCat("cannot listen on ", address, "."));
  if (path) {
    chmod(first_path.c_str(), S_IRUSR | S_IWUSR);
    if (rename(first_path.c_str(), path->c_str()) != 0)
      return ErrnoError(absl::StrCat("cannot listen on ", address));
    listener->socket_files_.emplace_back(*path);
  }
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
  for (const SocketFile& file : std::exchange(socket_files_, {})) {
    if (IsSameFile(file.held, file.path)) unlink(file.path.c_str());
  }
  if (grpc_ != nullptr) grpc_->Shutdown(absl::ToChronoTime(std::max(deadline, absl::Now())));
  if (local_ != nullptr) local_->Stop(deadline);
  local_.reset();
  grpc_.reset();
}

}  // namespace embank
