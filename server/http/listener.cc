#include "server/http/listener.h"

#include <httplib.h>

#include <algorithm>
#include <atomic>
#include <thread>
#include <utility>

#include "absl/time/clock.h"
#include "base/status.h"
#include "base/text.h"
#include "net/address.h"
#include "server/core/metrics.h"
#include "server/http/connections.h"
#include "server/http/openai.h"
#include "server/listener.h"
#include "server/watchdog.h"

namespace embank {
namespace {

constexpr size_t kMaxBodyBytes = size_t{16} << 20;

class TaskQueue final : public httplib::TaskQueue {
 public:
  explicit TaskQueue(ConnectionThreads& threads) : threads_(threads) {}

  bool enqueue(std::function<void()> serve) override { return threads_.Start(std::move(serve)); }
  void shutdown() override { threads_.AwaitAll(); }

 private:
  ConnectionThreads& threads_;
};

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

// Probes come without a certificate, so their port asks for one and checks it later.
std::unique_ptr<httplib::Server> MakeServer(const Credentials& credentials, HttpService service) {
  if (credentials.cert.empty()) return std::make_unique<httplib::Server>();
  return std::make_unique<httplib::SSLServer>([&](httplib::tls::ctx_t context) {
    auto* const tls = static_cast<SSL_CTX*>(context);
    const SecurityOptions& files = credentials.options;
    if (!files.tls_client_ca.empty()) {
      const int demand = service == HttpService::kOpenAi ? SSL_VERIFY_FAIL_IF_NO_PEER_CERT : 0;
      SSL_CTX_set_verify(tls, SSL_VERIFY_PEER | demand, nullptr);
      constexpr unsigned char kSessionContext = 1;  // Without one, resuming a session fails.
      SSL_CTX_set_session_id_context(tls, &kSessionContext, 1);
      if (SSL_CTX_load_verify_file(tls, files.tls_client_ca.c_str()) != 1) return false;
    }
    return SSL_CTX_use_certificate_chain_file(tls, files.tls_cert.c_str()) == 1 &&
           SSL_CTX_use_PrivateKey_file(tls, files.tls_key.c_str(), SSL_FILETYPE_PEM) == 1;
  });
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

void RouteMonitoring(httplib::Server& http, Api& api, const Credentials& credentials) {
  using httplib::Request, httplib::Response;
  http.Get("/metrics", [&api, &credentials](const Request& request, Response& response) {
    if (Authenticate(credentials, request, response))
      response.set_content(DescribeMetrics(api), "text/plain; version=0.0.4");
  });
  // Anyone may ask, so it names no path and no model.
  http.Get("/healthz", [&api](const Request& /*request*/, Response& response) {
    const v1::GetStatusResponse status = api.GetStatus();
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
  http.Get("/readyz", [&api](const Request& /*request*/, Response& response) {
    const bool is_ready = api.is_ready();
    response.status = is_ready ? 200 : 503;
    response.set_content(is_ready ? "ready\n" : "starting or stopping\n", "text/plain");
  });
}

}  // namespace

struct HttpListener::Server {
  Server(const PortRules& rules, HttpService service)
      : rules(rules),
        gate(Gate::ForConnections(rules.limits)),
        threads(rules.limits.max_connections + kSpareConnections),
        http(MakeServer(rules.credentials, service)) {}

  bool IsStopped() const { return absl::GetCurrentTimeNanos() > cancel_at_nanos; }

  // It reads the body itself, because curl calls JSON a form, whose size the library limits.
  void Embed(Api& api, const httplib::Request& request, httplib::Response& response,
             const httplib::ContentReader& read) {
    const auto in_use = api.usage().Hold();
    const absl::StatusOr<std::shared_ptr<void>> place = gate.Enter();
    if (!place.ok()) {
      Send(ErrorReply(429, place.status().message()), response);
      return;
    }
    if (request.is_multipart_form_data()) {
      response.set_header("Connection", "close");
      Send(ErrorReply(415, "the body must be JSON."), response);
      return;
    }
    std::string body;
    const absl::Time deadline = absl::Now() + rules.limits.stall_timeout;
    const bool is_whole = read([&](const char* bytes, size_t size) {
      return body.append(bytes, size).size() <= kMaxBodyBytes && !IsStopped() &&
             absl::Now() < deadline;
    });
    if (!is_whole) {
      if (response.status != 413) response.status = body.size() > kMaxBodyBytes ? 413 : 400;
      return;
    }
    Send(CreateEmbeddings(api, body, [&] { return IsStopped() || request.is_connection_closed(); }),
         response);
  }

  void RouteOpenAi(Api& api) {
    http->set_error_handler(ExplainError);
    // Before any body is read.
    http->set_pre_routing_handler(
        [this](const httplib::Request& request, httplib::Response& response) {
          using enum httplib::Server::HandlerResponse;
          return Authenticate(rules.credentials, request, response) ? Unhandled : Handled;
        });
    http->Post("/v1/embeddings",
               [&](const httplib::Request& request, httplib::Response& response,
                   const httplib::ContentReader& read) { Embed(api, request, response, read); });
    http->Get("/v1/models",
              [&api](const httplib::Request& /*request*/, httplib::Response& response) {
                Send(ListModels(api), response);
              });
  }

  const PortRules& rules;
  Gate gate;
  ConnectionThreads threads;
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
                                                                  Api& api, const PortRules& rules,
                                                                  HttpService service) {
  std::unique_ptr<HttpListener> listener(
      new HttpListener(std::make_unique<Server>(rules, service)));
  Server& server = *listener->server_;
  httplib::Server& http = *server.http;
  http.new_task_queue = [&server] { return new TaskQueue(server.threads); };
  const auto stall =
      absl::ToChronoMilliseconds(std::min(rules.limits.stall_timeout, absl::Hours(24)));
  // Reads wait less, since that is how long a client that tries TLS on a plain port hears nothing.
  http.set_read_timeout(std::min<std::chrono::milliseconds>(stall, std::chrono::seconds(5)))
      .set_write_timeout(stall);
  // By default it would share its port with another process.
  http.set_socket_options([](socket_t socket) {
    const int yes = 1;
    setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof(yes));
  });
  http.set_tcp_nodelay(true).set_payload_max_length(service == HttpService::kOpenAi ? kMaxBodyBytes
                                                                                    : 1024);
  if (service == HttpService::kOpenAi) {
    server.RouteOpenAi(api);
  } else {
    RouteMonitoring(http, api, rules.credentials);
  }

  EMBANK_ASSIGN_OR_RETURN(const HostAndPort at, SplitPort(address));
  server.port = at.port == 0 ? http.bind_to_any_port(at.host) : at.port;
  if (at.port == 0 ? server.port <= 0 : !http.bind_to_port(at.host, at.port))
    return absl::FailedPreconditionError(absl::StrCat("cannot listen on ", address, "."));
  listener->url_ = absl::StrCat(rules.credentials.cert.empty() ? "http://" : "https://",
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
