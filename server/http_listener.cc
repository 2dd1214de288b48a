#include "server/http_listener.h"

#include <httplib.h>

#include <atomic>
#include <thread>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "absl/time/clock.h"
#include "base/status.h"
#include "base/text.h"
#include "server/listener.h"
#include "server/metrics.h"
#include "server/openai.h"

namespace embank {
namespace {

// Each open connection takes one.
constexpr size_t kMostThreads = 256;
constexpr size_t kMaxBodyBytes = size_t{16} << 20;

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

void RouteMonitoring(httplib::Server& http, Api& api) {
  using httplib::Request, httplib::Response;
  http.Get("/metrics", [&api](const Request& /*request*/, Response& response) {
    response.set_content(DescribeMetrics(api), "text/plain; version=0.0.4");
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
  // It reads the body itself, because curl calls JSON a form, whose size the library limits.
  void Embed(Api& api, const httplib::Request& request, httplib::Response& response,
             const httplib::ContentReader& read) const {
    const auto in_use = api.usage().Hold();
    if (request.is_multipart_form_data()) {
      response.set_header("Connection", "close");
      Send(ErrorReply(415, "the body must be JSON."), response);
      return;
    }
    std::string body;
    const bool is_whole = read([&body](const char* bytes, size_t size) {
      return body.append(bytes, size).size() <= kMaxBodyBytes;
    });
    if (!is_whole) {
      if (response.status != 413) response.status = body.size() > kMaxBodyBytes ? 413 : 400;
      return;
    }
    Send(CreateEmbeddings(api, body,
                          [&] {
                            return absl::GetCurrentTimeNanos() > cancel_at_nanos ||
                                   request.is_connection_closed();
                          }),
         response);
  }

  void RouteOpenAi(Api& api) {
    http.set_error_handler(ExplainError);
    http.Post("/v1/embeddings",
              [&](const httplib::Request& request, httplib::Response& response,
                  const httplib::ContentReader& read) { Embed(api, request, response, read); });
    http.Get("/v1/models",
             [&api](const httplib::Request& /*request*/, httplib::Response& response) {
               Send(ListModels(api), response);
             });
  }

  httplib::Server http;
  std::atomic<int64_t> cancel_at_nanos = INT64_MAX;
  std::jthread accepting;
};

HttpListener::HttpListener() : server_(std::make_unique<Server>()) {}

HttpListener::~HttpListener() { Stop(absl::InfinitePast()); }

absl::Status HttpListener::CheckAddress(const std::string& address) {
  if (address.find(':') == std::string::npos || address.starts_with("unix:") ||
      address.starts_with("http:/"))
    return Invalid("an HTTP port takes HOST:PORT, such as 127.0.0.1:8080, and not ", Quote(address),
                   ".");
  return Listener::CheckAddress(address);
}

absl::StatusOr<std::unique_ptr<HttpListener>> HttpListener::Start(const std::string& address,
                                                                  Api& api, HttpService service) {
  std::unique_ptr<HttpListener> listener(new HttpListener());
  Server& server = *listener->server_;
  httplib::Server& http = server.http;
  http.new_task_queue = [] { return new httplib::ThreadPool(/*n=*/4, /*max_n=*/kMostThreads); };
  // By default it would share its port with another process.
  http.set_socket_options([](socket_t socket) {
    const int yes = 1;
    setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof(yes));
  });
  http.set_tcp_nodelay(true).set_payload_max_length(kMaxBodyBytes);
  if (service == HttpService::kOpenAi) {
    server.RouteOpenAi(api);
  } else {
    RouteMonitoring(http, api);
  }

  const std::string host = address.substr(0, address.rfind(':'));
  const std::string bare_host(absl::StripSuffix(absl::StripPrefix(host, "["), "]"));
  int port = 0;
  const bool is_bound = absl::SimpleAtoi(address.substr(host.size() + 1), &port) &&
                        (port == 0 ? (port = http.bind_to_any_port(bare_host)) > 0
                                   : http.bind_to_port(bare_host, port));
  if (!is_bound)
    return absl::FailedPreconditionError(absl::StrCat("cannot listen on ", address, "."));
  listener->url_ = absl::StrCat("http://", host, ":", port);
  server.accepting = std::jthread([&http] { http.listen_after_bind(); });
  http.wait_until_ready();
  return listener;
}

void HttpListener::Stop(absl::Time deadline) {
  if (!server_->accepting.joinable()) return;
  server_->cancel_at_nanos = absl::ToUnixNanos(deadline);
  server_->http.stop();
  server_->accepting.join();
}

}  // namespace embank
