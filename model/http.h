#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace embank {

struct HttpRequest {
  std::string url;
  std::string bearer_token;  // Not sent on to another host after a redirect.
  uint64_t skip_bytes = 0;   // Resumes a download.
  int stall_seconds = 10;
  // Gets each piece of a successful reply's body. An error ends the transfer.
  std::function<absl::Status(std::string_view)> on_body;
};

// Follows redirects, and honours the proxy variables and SSL_CERT_FILE. UNAVAILABLE means that
// trying again may help; NOT_FOUND and PERMISSION_DENIED are the server's own answers.
absl::Status HttpGet(const HttpRequest& request);

// By lower-case name.
using HttpHeaders = std::map<std::string, std::string>;

// Returns the headers of every reply along the redirects, later ones replacing earlier ones. It
// stops at a reply with X-Linked-ETag: that one leads to storage that may refuse a HEAD.
absl::StatusOr<HttpHeaders> HttpHead(const HttpRequest& request);

// Percent-encodes everything but unreserved characters.
std::string UrlEscape(std::string_view text);

}  // namespace embank
