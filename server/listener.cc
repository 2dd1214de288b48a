#include "server/listener.h"

#include <grpcpp/ext/proto_server_reflection_plugin.h>
#include <grpcpp/grpcpp.h>
#include <netdb.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <mutex>

#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "absl/time/clock.h"
#include "base/status.h"
#include "base/text.h"
#include "embank/v1/embank.grpc.pb.h"
#include "embank/worker/v1/worker.grpc.pb.h"
#include "proto/channel.h"
#include "proto/convert.h"
#include "proto/frames.h"
#include "server/grpc_services.h"

namespace embank {
namespace {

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
  const size_t colon = address.rfind(':');
  uint32_t port = 0;
  if (colon == 0 || colon == std::string::npos ||
      !absl::SimpleAtoi(address.substr(colon + 1), &port) || port > UINT16_MAX) {
    return Invalid(Quote(address), " is not an address. Use unix:PATH or HOST:PORT.");
  }
  const std::string host(
      absl::StripSuffix(absl::StripPrefix(std::string_view(address).substr(0, colon), "["), "]"));
  const addrinfo hints{.ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (const int error = getaddrinfo(host.c_str(), absl::StrCat(port).c_str(), &hints, &found);
      error != 0) {
    return Invalid("cannot listen on ", address, ": ", gai_strerror(error));
  }
  const std::unique_ptr<addrinfo, decltype(&freeaddrinfo)> owner(found, freeaddrinfo);
  absl::Status failure;
  bool bound = false;
  for (const addrinfo* each = found; each != nullptr; each = each->ai_next) {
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
                                                          Access access) {
  static std::once_flag plugins;
  std::call_once(plugins, [] {
    grpc::EnableDefaultHealthCheckService(true);
    grpc::reflection::InitProtoReflectionServerBuilderPlugin();
  });
  EMBANK_RETURN_IF_ERROR(CheckAddress(address));
  std::unique_ptr<Listener> listener(new Listener(api.bank().workers().health()));
  const std::optional<std::string> path = UnixSocketPath(address);
  // First, so that a client that finds the gRPC socket finds the faster one too.
  if (path) {
    listener->local_path_ = absl::StrCat(*path, kLocalSocketSuffix);
    unlink(listener->local_path_.c_str());
    EMBANK_ASSIGN_OR_RETURN(Fd socket, ListenUnix(listener->local_path_));
    listener->local_ = std::make_unique<LocalServer>(std::move(socket), api, access);
  }

  listener->services_.push_back(MakeBankService(api));
  if (access == Access::kOwner) listener->services_.push_back(MakeAdminService(api));
  grpc::ServerBuilder builder;
  int port = 0;
  builder.AddListeningPort(GrpcTarget(address), grpc::InsecureServerCredentials(), &port);
  builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MIN_RECV_PING_INTERVAL_WITHOUT_DATA_MS,
                             kShortestPingMillis);
  builder.SetMaxReceiveMessageSize(kMaxRequestBytes);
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
  listener->address_ =
      path ? address : absl::StrCat(address.substr(0, address.rfind(':') + 1), port);
  return listener;
}

void Listener::Stop(absl::Time deadline) {
  workers_.Watch(this, nullptr);
  if (local_ != nullptr) unlink(local_path_.c_str());
  if (grpc_ != nullptr) grpc_->Shutdown(absl::ToChronoTime(std::max(deadline, absl::Now())));
  if (local_ != nullptr) local_->Stop(deadline);
  local_.reset();
  grpc_.reset();
}

}  // namespace embank
