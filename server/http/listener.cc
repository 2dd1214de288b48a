#include "server/http/listener.h"

#include <httplib.h>

#include <algorithm>
#include <atomic>
#include <system_error>
#include <thread>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/synchronization/mutex.h"
#include "absl/time/clock.h"
#include "base/status.h"
#include "base/text.h"
#include "net/address.h"
#include "server/http/metrics.h"
#include "server/http/openai.h"
#include "server/listener.h"
#include "server/watchdog.h"

namespace embank {
namespace {

constexpr size_t kMaxBodyBytes = size_t{16} << 20;

// Gives each connection a thread at once, or closes it. The library's own pool can let one wait
// behind another that is idle.
class ThreadPerConnection final : public httplib::TaskQueue {
 public:
  explicit ThreadPerConnection(size_t most) : most_(most) {}

  bool enqueue(std::function<void()> serve) override {
    const absl::MutexLock lock(mutex_);
    if (running_ == most_) return false;
    try {
      std::thread([this, serve = std::move(serve)] {
        serve();
        const absl::MutexLock end_lock(mutex_);
        --running_;
      }).detach();
    } catch (const std::system_error&) {
      return false;
    }
    ++running_;
    return true;
  }

  void shutdown() override {
    const auto have_ended = [this]() ABSL_SHARED_LOCKS_REQUIRED(mutex_) { return running_ == 0; };
    const absl::MutexLock lock(mutex_, absl::Condition(&have_ended));
  }

 private:
  const size_t most_;
  absl::Mutex mutex_;
  size_t running_ ABSL_GUARDED_BY(mutex_) = 0;
};

// Shuts down every connection that this process has accepted on `port`, since the library does not
// tell which they are.
void CutConnections(int port) {
  std::error_code error;
  for (fs::directory_iterator it("/proc/self/fd", error); !error && it != fs::directory_iterator();
       it.increment(error)) {
    int fd = -1;
    sockaddr_in6 own{};  // IPv4's port is at the same offset.
    socklen_t size = sizeof(own);
    if (absl::SimpleAtoi(it->path().filename().string(), &fd) &&
        getsockname(fd, reinterpret_cast<sockaddr*>(&own), &size) == 0 &&
        (own.sin6_family == AF_INET || own.sin6_family == AF_INET6) && ntohs(own.sin6_port) == port)
      shutdown(fd, SHUT_RDWR);
  }
}

void Send(HttpReply reply, httplib::Response& response) {
  response.status = reply.code;
  for (const auto& [name, value] : reply.headers) response.set_header(name, value);
  response.set_content(std::move(reply.body), "application/json");
}

// For the errors that the library finds.
void ExplainError(const httplib::Request& /*request*/, httplib::Response& response) {
  if (!response.body.empty()) return;
  const std::string message =
      response.status == 404 ? "there are only POST /v1/embeddings and GET /v1/models."
      : response.status == 413
          ? absl::StrCat("the body is past the limit of ", FormatBytes(kMaxBodyBytes), ".")
          : httplib::status_message(response.status);
  Send(ErrorReply(response.status, message), response);
}

std::unique_ptr<httplib::Server> MakeServer(const Credentials& credentials, HttpService service) {
  if (credentials.cert.empty()) return std::make_unique<httplib::Server>();
  const SecurityOptions& files = credentials.options;
  const char* const client_ca = files.tls_client_ca.empty() ? nullptr : files.tls_client_ca.c_str();
  auto server = std::make_unique<httplib::SSLServer>(files.tls_cert.c_str(), files.tls_key.c_str(),
                                                     client_ca);
  if (client_ca == nullptr || !server->is_valid()) return server;
  auto* const tls = static_cast<SSL_CTX*>(server->tls_context());
  constexpr unsigned char kSessionContext = 1;  // Without one, resuming a session fails.
  SSL_CTX_set_session_id_context(tls, &kSessionContext, 1);
  // Probes come without a certificate, so their port only asks for one. Authenticate checks it.
  if (service == HttpService::kMonitoring) SSL_CTX_set_verify(tls, SSL_VERIFY_PEER, nullptr);
  return server;
}

// Returns false, with the reply filled in, if the request may not go on.
bool Authenticate(const Credentials& credentials, const httplib::Request& request,
                  httplib::Response& response) {
  const absl::Status status =
      !credentials.client_ca.empty() && !request.peer_cert()
          ? absl::UnauthenticatedError("this port wants a client's certificate.")
          : credentials.CheckToken(request.get_header_value("Authorization"));
  if (status.ok()) return true;
  response.set_header("WWW-Authenticate", "Bearer");
  Send(ErrorReply(401, status.message()), response);
  return false;
}

void RouteMonitoring(httplib::Server& http, Bank& bank, const Credentials& credentials) {
  using httplib::Request, httplib::Response;
  http.Get("/metrics", [&bank, &credentials](const Request& request, Response& response) {
    if (Authenticate(credentials, request, response))
      response.set_content(DescribeMetrics(bank), "text/plain; version=0.0.4");
  });
  // Anyone may ask, so it names no path and no model.
  http.Get("/healthz", [&bank](const Request& /*request*/, Response& response) {
    const v1::GetStatusResponse status = bank.GetStatus();
    const std::string problems = absl::StrCat(
        status.store_full() ? "the store is full\n" : "",
        status.store_full() || status.store_error().empty() ? "" : "the store has a fault\n",
        status.worker_error().empty() ? "" : "a worker has failed\n");
    response.status = problems.empty() ? 200 : 503;
    response.set_content(problems.empty() ? "healthy\n" : problems, "text/plain");
  });
  http.Get("/livez", [](const Request& /*request*/, Response& response) {
    response.set_content("alive\n", "text/plain");
  });
  http.Get("/readyz", [&bank](const Request& /*request*/, Response& response) {
    const bool is_ready = bank.is_ready();
    response.status = is_ready ? 200 : 503;
    response.set_content(is_ready ? "ready\n" : "starting or stopping\n", "text/plain");
  });
}

}  // namespace

struct HttpListener::Server {
  Server(const ListenerContext& context, HttpService service)
      : context(context),
        limiter(Limiter::ForConnections(context.limits)),
        http(MakeServer(context.credentials, service)) {}

  bool IsStopped() const { return absl::GetCurrentTimeNanos() > cancel_at_nanos; }

  // It reads the body itself, because curl calls JSON a form, whose size the library limits.
  void Embed(Bank& bank, const httplib::Request& request, httplib::Response& response,
             const httplib::ContentReader& read) {
    const auto in_use = bank.usage().Hold();
    const absl::StatusOr<std::shared_ptr<void>> permit = limiter.TryAcquire();
    if (!permit.ok()) {
      Send(ErrorReply(429, permit.status().message()), response);
      return;
    }
    if (request.is_multipart_form_data()) {
      response.set_header("Connection", "close");
      Send(ErrorReply(415, "the body must be JSON."), response);
      return;
    }
    std::string body;
    const absl::Time deadline = absl::Now() + context.limits.stall_timeout;
    const bool is_whole = read([&](const char* bytes, size_t size) {
      body.append(bytes, size);
      return !IsStopped() && absl::Now() < deadline;
    });
    if (!is_whole) return;  // The library has set the status.
    Send(
        CreateEmbeddings(bank, body, [&] { return IsStopped() || request.is_connection_closed(); }),
        response);
  }

  void RouteOpenAi(Bank& bank) {
    http->set_error_handler(ExplainError);
    // Before any body is read.
    http->set_pre_routing_handler(
        [this](const httplib::Request& request, httplib::Response& response) {
          using enum httplib::Server::HandlerResponse;
          return Authenticate(context.credentials, request, response) ? Unhandled : Handled;
        });
    http->Post("/v1/embeddings",
               [&](const httplib::Request& request, httplib::Response& response,
                   const httplib::ContentReader& read) { Embed(bank, request, response, read); });
    http->Get("/v1/models",
              [&bank](const httplib::Request& /*request*/, httplib::Response& response) {
                Send(ListModels(bank), response);
              });
  }

  const ListenerContext& context;
  Limiter limiter;
  int port = 0;
  const std::unique_ptr<httplib::Server> http;
  std::atomic<int64_t> cancel_at_nanos = INT64_MAX;
  std::jthread accepting;
};

HttpListener::HttpListener(std::unique_ptr<Server> server) : server_(std::move(server)) {}

HttpListener::~HttpListener() { Stop(absl::InfinitePast()); }

absl::Status HttpListener::CheckAddress(const std::string& address) {
  if (address.find(':') == std::string::npos || address.starts_with("unix:") ||
      address.starts_with("http:/"))
    return Invalid("an HTTP port takes HOST:PORT, such as 127.0.0.1:8080, and not ", Quote(address),
                   ".");
  return Listener::CheckAddress(address);
}

absl::StatusOr<std::unique_ptr<HttpListener>> HttpListener::Start(const std::string& address,
                                                                  Bank& bank,
                                                                  const ListenerContext& context,
                                                                  HttpService service) {
  std::unique_ptr<HttpListener> listener(
      new HttpListener(std::make_unique<Server>(context, service)));
  Server& server = *listener->server_;
  httplib::Server& http = *server.http;
  http.new_task_queue = [most = context.limits.max_connections + kSpareConnections] {
    return new ThreadPerConnection(most);
  };
  const auto stall =
      absl::ToChronoMilliseconds(std::min(context.limits.stall_timeout, absl::Hours(24)));
  // Reads wait less, since that is how long a client that tries TLS on a plain port hears nothing.
  http.set_read_timeout(std::min<std::chrono::milliseconds>(stall, std::chrono::seconds(5)))
      .set_write_timeout(stall);
  // By default it would share its port with another process.
  http.set_socket_options(
      [](socket_t socket) { httplib::set_socket_opt(socket, SOL_SOCKET, SO_REUSEADDR, 1); });
  http.set_tcp_nodelay(true).set_payload_max_length(service == HttpService::kOpenAi ? kMaxBodyBytes
                                                                                    : 1024);
  if (service == HttpService::kOpenAi) {
    server.RouteOpenAi(bank);
  } else {
    RouteMonitoring(http, bank, context.credentials);
  }

  EMBANK_ASSIGN_OR_RETURN(const HostAndPort at, SplitPort(address));
  server.port = at.port == 0 ? http.bind_to_any_port(at.host) : at.port;
  if (at.port == 0 ? server.port <= 0 : !http.bind_to_port(at.host, at.port))
    return absl::FailedPreconditionError(absl::StrCat("cannot listen on ", address, "."));
  listener->url_ = absl::StrCat(context.credentials.cert.empty() ? "http://" : "https://",
                                WithPort(address, server.port));
  server.accepting = std::jthread([&http] { http.listen_after_bind(); });
  http.wait_until_ready();
  return listener;
}

void HttpListener::Stop(absl::Time deadline) {
  if (!server_->accepting.joinable()) return;
  server_->cancel_at_nanos = absl::ToUnixNanos(deadline);
  server_->http->stop();
  // The second is for the calls that are cancelled at the deadline to say so.
  const Watchdog stragglers(
      std::max(deadline - absl::Now(), absl::ZeroDuration()) + absl::Seconds(1),
      [port = server_->port] { CutConnections(port); });
  server_->accepting.join();
}

}  // namespace embank
