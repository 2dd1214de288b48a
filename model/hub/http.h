#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/time/time.h"

namespace embank {

struct HttpRequest {
  std::string url;
  std::string bearer_token;  // Not sent on to another host after a redirect.
  uint64_t skip_bytes = 0;   // Resumes a download.
  int stall_seconds = 10;
  // Gets each piece of a successful reply's body. An error ends the transfer.
  std::function<absl::Status(std::string_view)> on_body;
};

struct HttpReply {
  // UNAVAILABLE means that trying again may help.
  absl::Status status;
  int error_code = 0;  // The server's status code, if it is 400 or more.
  bool redirected = false;
  absl::Duration retry_after;  // Zero if the server named no time, or one that has passed.
  // By lower-case name. With an `error_code`, those of the last reply. After any other HEAD, those
  // of every reply along the redirects, later ones replacing earlier ones.
  std::map<std::string, std::string> headers;

  // "" if there is none.
  std::string Header(const std::string& name) const;
};

// Follows redirects, and honours the proxy variables and SSL_CERT_FILE.
HttpReply HttpGet(const HttpRequest& request);

// Stops at a reply with X-Linked-ETag: that one leads to storage that may refuse a HEAD.
HttpReply HttpHead(const HttpRequest& request);

// Percent-encodes everything but unreserved characters.
std::string UrlEscape(std::string_view text);

}  // namespace embank
