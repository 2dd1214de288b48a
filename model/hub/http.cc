#include "model/hub/http.h"

#include <curl/curl.h>

#include <algorithm>
#include <array>
#include <memory>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "base/system/file.h"
#include "base/system/process.h"

namespace embank {
namespace {

using Curl = std::unique_ptr<CURL, decltype(&curl_easy_cleanup)>;

struct Transfer {
  const HttpRequest& request;
  CURL* curl;
  uint64_t received = 0;
  HttpReply reply;
};

template <typename Number = long>
Number Info(CURL* curl, CURLINFO what) {
  Number number = 0;
  curl_easy_getinfo(curl, what, &number);
  return number;
}

bool HasLinkedFile(const HttpReply& reply) {
  return reply.headers.contains("x-linked-etag") && reply.headers.contains("x-linked-size");
}

size_t OnBody(char* data, size_t /*one*/, size_t size, void* context) {
  auto& transfer = *static_cast<Transfer*>(context);
  std::string_view piece(data, size);
  // A server that ignores the range sends the whole file.
  if (Info(transfer.curl, CURLINFO_RESPONSE_CODE) != 206 &&
      transfer.received < transfer.request.skip_bytes) {
    piece.remove_prefix(std::min<uint64_t>(size, transfer.request.skip_bytes - transfer.received));
  }
  transfer.received += size;
  transfer.reply.status = transfer.request.on_body(piece);
  return transfer.reply.status.ok() ? size : CURL_WRITEFUNC_ERROR;
}

// libcurl reads the lower-case variables itself, but not HTTP_PROXY, which Python honours.
void UseProxyAndCertificates(CURL* curl, std::string_view url) {
  if (const auto proxy = GetEnv("HTTP_PROXY");
      proxy && url.starts_with("http:") && !GetEnv("http_proxy")) {
    curl_easy_setopt(curl, CURLOPT_PROXY, proxy->c_str());
  }
  // The wheel brings its own, since libcurl knows only the place that it was built for.
  if (const fs::path own = LibraryFolder() / "cacert.pem"; IsFile(own))
    curl_easy_setopt(curl, CURLOPT_CAINFO, own.c_str());
  for (const char* variable : {"CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE", "SSL_CERT_FILE"}) {
    if (const auto file = GetEnv(variable)) curl_easy_setopt(curl, CURLOPT_CAINFO, file->c_str());
  }
  if (const auto folder = GetEnv("SSL_CERT_DIR"))
    curl_easy_setopt(curl, CURLOPT_CAPATH, folder->c_str());
}

void ReadError(CURL* curl, HttpReply& reply) {
  const int code = reply.error_code = static_cast<int>(Info(curl, CURLINFO_RESPONSE_CODE));
  reply.status = {
      code == 429 || code >= 500 ? absl::StatusCode::kUnavailable : absl::StatusCode::kUnknown,
      absl::StrCat("HTTP ", code)};
  reply.retry_after = absl::Seconds(Info<curl_off_t>(curl, CURLINFO_RETRY_AFTER));
  reply.headers.clear();
  for (curl_header* header = nullptr;
       (header = curl_easy_nextheader(curl, CURLH_HEADER, -1, header)) != nullptr;) {
    reply.headers[absl::AsciiStrToLower(header->name)] = header->value;
  }
}

size_t OnHeader(char* data, size_t /*one*/, size_t size, void* context) {
  auto& reply = *static_cast<HttpReply*>(context);
  const std::pair<std::string_view, std::string_view> header =
      absl::StrSplit(std::string_view(data, size), absl::MaxSplits(':', 1));
  reply.headers[absl::AsciiStrToLower(header.first)] = absl::StripAsciiWhitespace(header.second);
  return HasLinkedFile(reply) ? CURL_WRITEFUNC_ERROR : size;
}

HttpReply Perform(const HttpRequest& request, bool is_head) {
  const Curl handle(curl_easy_init(), curl_easy_cleanup);
  CURL* curl = handle.get();
  if (curl == nullptr) return {.status = absl::InternalError("libcurl did not start")};
  Transfer transfer{.request = request, .curl = curl};
  std::array<char, CURL_ERROR_SIZE> error{};

  curl_easy_setopt(curl, CURLOPT_URL, request.url.c_str());
  curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https");
  curl_easy_setopt(curl, CURLOPT_USERAGENT, "embank/" EMBANK_VERSION);
  curl_easy_setopt(curl, CURLOPT_FOLLOWLOCATION, 1L);
  curl_easy_setopt(curl, CURLOPT_FAILONERROR, 1L);
  curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, 10L);
  curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
  curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, static_cast<long>(request.stall_seconds));
  curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, error.data());
  curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, OnBody);
  curl_easy_setopt(curl, CURLOPT_WRITEDATA, &transfer);
  if (request.skip_bytes > 0)
    curl_easy_setopt(curl, CURLOPT_RANGE, absl::StrCat(request.skip_bytes, "-").c_str());
  if (!request.bearer_token.empty()) {
    curl_easy_setopt(curl, CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
    curl_easy_setopt(curl, CURLOPT_XOAUTH2_BEARER, request.bearer_token.c_str());
  }
  if (is_head) {
    curl_easy_setopt(curl, CURLOPT_NOBODY, 1L);
    curl_easy_setopt(curl, CURLOPT_HEADERFUNCTION, OnHeader);
    curl_easy_setopt(curl, CURLOPT_HEADERDATA, &transfer.reply);
  }
  UseProxyAndCertificates(curl, request.url);

  const CURLcode result = curl_easy_perform(curl);
  HttpReply& reply = transfer.reply;
  reply.redirected = Info(curl, CURLINFO_REDIRECT_COUNT) > 0;
  if (result == CURLE_HTTP_RETURNED_ERROR) {
    ReadError(curl, reply);
  } else if (result != CURLE_OK && reply.status.ok() && !HasLinkedFile(reply)) {
    reply.status =
        absl::UnavailableError(error.front() != '\0' ? error.data() : curl_easy_strerror(result));
  }
  return std::move(reply);
}

}  // namespace

std::string HttpReply::Header(const std::string& name) const {
  const auto found = headers.find(name);
  return found == headers.end() ? "" : found->second;
}

HttpReply HttpGet(const HttpRequest& request) { return Perform(request, /*is_head=*/false); }

HttpReply HttpHead(const HttpRequest& request) { return Perform(request, /*is_head=*/true); }

std::string UrlEscape(std::string_view text) {
  if (text.empty()) return "";
  const std::unique_ptr<char, decltype(&curl_free)> escaped(
      curl_easy_escape(nullptr, text.data(), static_cast<int>(text.size())), curl_free);
  return escaped.get();
}

}  // namespace embank
