#include "net/credentials.h"

#include <openssl/crypto.h>
#include <openssl/err.h>
#include <openssl/pem.h>

#include <algorithm>
#include <memory>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "base/status.h"
#include "base/system/file.h"
#include "base/system/log.h"
#include "net/address.h"

namespace embank {
namespace {

constexpr size_t kMaxPemBytes = 16 << 20;
// gRPC refuses metadata past 8 KiB.
constexpr size_t kMaxTokenBytes = 4096;

void FillFromVariable(fs::path& path, const char* variable) {
  if (path.empty()) path = GetEnv(variable).value_or("");
}

absl::StatusOr<std::string> ReadToken(const fs::path& file) {
  std::optional<std::string> text = GetEnv("EMBANK_TOKEN");
  if (!file.empty()) {
    EMBANK_ASSIGN_OR_RETURN(text, ReadFile(file, 2 * kMaxTokenBytes));
  }
  if (!text) return "";
  const std::string_view token =
      absl::StripAsciiWhitespace(absl::StripPrefix(*text, "\xEF\xBB\xBF"));
  if (!token.empty() && token.size() <= kMaxTokenBytes &&
      std::ranges::all_of(token, absl::ascii_isgraph))
    return std::string(token);
  return Invalid(file.empty() ? "EMBANK_TOKEN" : file.string(), " must hold one token: 1 to ",
                 kMaxTokenBytes,
                 " ASCII characters, without spaces. `openssl rand -hex 32` makes one.");
}

// The first of its kind in `pem`, or null.
template <auto Read, auto Free>
auto ParsePem(const std::string& pem) {
  const std::unique_ptr<BIO, decltype(&BIO_free)> source(
      BIO_new_mem_buf(pem.data(), static_cast<int>(pem.size())), BIO_free);
  const auto no_password = [](char*, int, int, void*) { return -1; };
  auto* const parsed = Read(source.get(), nullptr, no_password, nullptr);
  return std::unique_ptr<std::remove_pointer_t<decltype(parsed)>, decltype(Free)>(parsed, Free);
}

constexpr auto kParseCertificate = ParsePem<PEM_read_bio_X509, X509_free>;

absl::StatusOr<std::string> ReadCertificates(const fs::path& file) {
  if (file.empty()) return "";
  EMBANK_ASSIGN_OR_RETURN(std::string pem, ReadFile(file, kMaxPemBytes));
  if (kParseCertificate(pem) != nullptr) return pem;
  return Invalid(file.string(), " holds no certificate in PEM.");
}

absl::StatusOr<std::string> ReadKey(const SecurityOptions& options, const std::string& cert) {
  if (options.tls_key.empty() != options.tls_cert.empty())
    return Invalid("--tls-cert and --tls-key go together. Give both.");
  if (options.tls_key.empty()) return "";
  EMBANK_ASSIGN_OR_RETURN(std::string pem, ReadFile(options.tls_key, kMaxPemBytes));
  const auto key = ParsePem<PEM_read_bio_PrivateKey, EVP_PKEY_free>(pem);
  if (key == nullptr)
    return Invalid(options.tls_key.string(), " holds no private key in PEM without a password.");
  if (X509_check_private_key(kParseCertificate(cert).get(), key.get()) == 1) return pem;
  return Invalid(options.tls_key.string(), " is not the key of the first certificate in ",
                 options.tls_cert.string(), ".");
}

}  // namespace

absl::StatusOr<Credentials> Credentials::Load(SecurityOptions options) {
  // Otherwise OpenSSL would tear itself down at exit, under gRPC's threads.
  OPENSSL_init_crypto(OPENSSL_INIT_NO_ATEXIT, nullptr);
  // The next user of OpenSSL on this thread would take them for its own.
  const absl::Cleanup forget_errors = [] { ERR_clear_error(); };
  FillFromVariable(options.token_file, "EMBANK_TOKEN_FILE");
  FillFromVariable(options.tls_cert, "EMBANK_TLS_CERT");
  FillFromVariable(options.tls_key, "EMBANK_TLS_KEY");
  FillFromVariable(options.tls_ca, "EMBANK_TLS_CA");
  FillFromVariable(options.tls_client_ca, "EMBANK_TLS_CLIENT_CA");
  Credentials loaded{.options = options};
  EMBANK_ASSIGN_OR_RETURN(loaded.token, ReadToken(options.token_file));
  EMBANK_ASSIGN_OR_RETURN(loaded.cert, ReadCertificates(options.tls_cert));
  EMBANK_ASSIGN_OR_RETURN(loaded.key, ReadKey(options, loaded.cert));
  EMBANK_ASSIGN_OR_RETURN(loaded.ca, ReadCertificates(options.tls_ca));
  EMBANK_ASSIGN_OR_RETURN(loaded.client_ca, ReadCertificates(options.tls_client_ca));
  return loaded;
}

absl::Status Credentials::CheckMayListen(const std::string& address) const {
  if (UnixSocketPath(address)) return absl::OkStatus();
  if (!client_ca.empty() && cert.empty())
    return Invalid("--tls-client-ca needs --tls-cert and --tls-key.");
  EMBANK_ASSIGN_OR_RETURN(const bool is_loopback, IsLoopback(address));
  if (is_loopback || !client_ca.empty() || options.insecure) return absl::OkStatus();
  if (token.empty()) {
    return Invalid("anyone on the network could use ", address,
                   ". Give --token-file or --tls-client-ca, listen on 127.0.0.1, or allow it with "
                   "--insecure.");
  }
  if (cert.empty())
    LogWarning("without --tls-cert, the token and the texts cross the network to ", address,
               " unencrypted");
  return absl::OkStatus();
}

absl::Status Credentials::CheckToken(std::string_view authorization) const {
  if (token.empty()) return absl::OkStatus();
  constexpr std::string_view kScheme = "Bearer ";
  if (!absl::StartsWithIgnoreCase(authorization, kScheme)) {
    return absl::UnauthenticatedError(
        "this port wants a bearer token. Give it in a token file, or in EMBANK_TOKEN.");
  }
  const std::string_view given = absl::StripAsciiWhitespace(authorization.substr(kScheme.size()));
  if (given.size() == token.size() && CRYPTO_memcmp(given.data(), token.data(), token.size()) == 0)
    return absl::OkStatus();
  return absl::UnauthenticatedError("the token is not the one that this port wants.");
}

}  // namespace embank
