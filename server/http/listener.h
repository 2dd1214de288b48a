#pragma once

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "server/core/bank.h"
#include "server/listener_context.h"

namespace embank {

enum class HttpService {
  kOpenAi,      // server/http/openai.h
  kMonitoring,  // server/http/metrics.h, and probes
};

// Serves HTTP on HOST:PORT.
class HttpListener {
 public:
  // Fails unless `address` is HOST:PORT, and free.
  static absl::Status CheckAddress(const std::string& address);

  static absl::StatusOr<std::unique_ptr<HttpListener>> Start(const std::string& address, Bank& bank,
                                                             const ListenerContext& context,
                                                             HttpService service);
  ~HttpListener();

  // Lets the calls in progress go on until `deadline`, and then cancels them.
  void Stop(absl::Time deadline);

  // "http://HOST:PORT" or "https://HOST:PORT", with the port that was chosen if 0 was asked for.
  const std::string& url() const { return url_; }

 private:
  struct Server;

  explicit HttpListener(std::unique_ptr<Server> server);

  std::unique_ptr<Server> server_;
  std::string url_;
};

}  // namespace embank
