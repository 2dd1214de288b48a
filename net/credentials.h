// What guards a TCP port. A Unix socket needs none of it: only its user can open it.

#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace embank {

// A file that is not named here may be named by a variable, such as EMBANK_TLS_CA. With no file for
// it, the token is EMBANK_TOKEN, if that is set. Certificates and keys are in PEM.
struct SecurityOptions {
  std::filesystem::path token_file;  // A server wants this token, and a client sends it.
  std::filesystem::path tls_cert;    // A server that has one uses TLS.
  std::filesystem::path tls_key;     // Of `tls_cert`.
  std::filesystem::path tls_ca;      // A client that has one uses TLS, and trusts what it signed.
  std::filesystem::path tls_client_ca;  // A server that has one wants a certificate that it signed.
  bool insecure = false;                // Lets a server listen beyond loopback for anyone.
};

// The contents of those files, read once and checked. Each is empty if there is none.
struct Credentials {
  static absl::StatusOr<Credentials> Load(SecurityOptions options);

  // Fails if HOST:PORT would let other hosts in without authentication.
  absl::Status CheckMayListen(const std::string& address) const;

  // UNAUTHENTICATED unless there is no token, or `authorization` is "Bearer " and the token.
  absl::Status CheckToken(std::string_view authorization) const;

  SecurityOptions options;
  std::string token;
  std::string cert;
  std::string key;
  std::string ca;
  std::string client_ca;
};

}  // namespace embank
