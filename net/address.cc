#include "net/address.h"

#include <netinet/in.h>

#include "absl/strings/numbers.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "base/status.h"
#include "base/text.h"

namespace embank {
namespace {

absl::Status NotAnAddress(const std::string& address) {
  return Invalid(Quote(address), " is not an address. Use unix:PATH or HOST:PORT.");
}

bool IsLoopback(const addrinfo& one) {
  if (one.ai_family == AF_INET6)
    return IN6_IS_ADDR_LOOPBACK(&reinterpret_cast<const sockaddr_in6*>(one.ai_addr)->sin6_addr);
  const in_addr number = reinterpret_cast<const sockaddr_in*>(one.ai_addr)->sin_addr;
  return ntohl(number.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
}

}  // namespace

absl::Status CheckAddressForm(const std::string& address) {
  const bool is_url = address.starts_with("http://") || address.starts_with("https://");
  return is_url || address.find(':') == std::string::npos ? NotAnAddress(address)
                                                          : absl::OkStatus();
}

std::optional<std::string> UnixSocketPath(std::string_view address) {
  if (!absl::ConsumePrefix(&address, "unix:")) return std::nullopt;
  return std::string(absl::StripPrefix(address, "//"));
}

std::string GrpcTarget(const std::string& address) {
  const std::optional<std::string> path = UnixSocketPath(address);
  if (!path) return address;
  return "unix:" +
         absl::StrReplaceAll(*path, {{"%", "%25"}, {"?", "%3F"}, {"#", "%23"}, {" ", "%20"}});
}

absl::StatusOr<HostAndPort> SplitPort(const std::string& address) {
  const size_t colon = address.rfind(':');
  int port = 0;
  if (colon == 0 || colon == std::string::npos ||
      !absl::SimpleAtoi(address.substr(colon + 1), &port) || port < 0 || port > UINT16_MAX)
    return NotAnAddress(address);
  const std::string_view host = std::string_view(address).substr(0, colon);
  return HostAndPort{std::string(absl::StripSuffix(absl::StripPrefix(host, "["), "]")), port};
}

std::string WithPort(const std::string& address, int port) {
  if (UnixSocketPath(address)) return address;
  return absl::StrCat(address.substr(0, address.rfind(':') + 1), port);
}

absl::StatusOr<std::shared_ptr<const addrinfo>> ResolveListener(const std::string& address) {
  EMBANK_ASSIGN_OR_RETURN(const HostAndPort parts, SplitPort(address));
  const addrinfo hints{.ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  const int error =
      getaddrinfo(parts.host.c_str(), absl::StrCat(parts.port).c_str(), &hints, &found);
  if (error != 0) return Invalid("cannot listen on ", address, ": ", gai_strerror(error));
  return std::shared_ptr<const addrinfo>(found, freeaddrinfo);
}

absl::StatusOr<bool> IsLoopback(const std::string& address) {
  EMBANK_ASSIGN_OR_RETURN(const std::shared_ptr found, ResolveListener(address));
  for (const addrinfo* each = found.get(); each != nullptr; each = each->ai_next) {
    if (!IsLoopback(*each)) return false;
  }
  return true;
}

}  // namespace embank
