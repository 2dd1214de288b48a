// embank-worker, as embank/worker/v1/worker.proto describes it.

#include <unistd.h>

#include <CLI/CLI.hpp>
#include <csignal>
#include <cstdlib>
#include <iostream>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/status.h"
#include "base/text.h"
#include "net/worker_main.h"
#include "worker/service.h"

namespace {

constexpr int kUsageError = 2;

int Fail(const absl::Status& status) {
  std::cerr << "embank-worker: " << embank::Printable(status.message()) << '\n';
  return EXIT_FAILURE;
}

// The daemon then starts another worker, which finds out what has become of the model.
void ExitOnBusError(int /*signal*/) {
  constexpr std::string_view kWhy =
      "embank-worker: a file of weights was cut short, or can't be read.\n";
  [[maybe_unused]] const auto written = write(STDERR_FILENO, kWhy.data(), kWhy.size());
  std::_Exit(EXIT_FAILURE);
}

absl::StatusOr<embank::Credentials> LoadCredentials(const std::string& address,
                                                    const embank::SecurityOptions& options) {
  if (address.starts_with("unix:")) return embank::Credentials();
  EMBANK_ASSIGN_OR_RETURN(embank::Credentials credentials, embank::Credentials::Load(options));
  EMBANK_RETURN_IF_ERROR(credentials.CheckMayListen(address));
  return credentials;
}

}  // namespace

extern "C" int EmbankWorkerMain(int argc, char** argv) {
  CLI::App app(
      "Computes vectors for embank, which starts and stops it as needed. With --model, it runs on "
      "its own, for `embank serve --worker ADDRESS`.");
  std::string address;
  std::vector<std::string> models;
  embank::DeviceOptions options;
  app.set_version_flag("--version", "embank-worker " EMBANK_VERSION);
  app.add_option("--listen", address, "unix:PATH or, with --model, HOST:PORT")->required();
  app.add_option("--model", models, "A folder or a Hub name. Repeat it for more");
  app.add_option("--device", options.name, "auto, cpu, cuda or cuda:N");
  app.add_option("--threads", options.threads, "CPU threads");
  app.add_option("--memory", options.memory, "The most memory that it may use on its device")
      ->type_name("SIZE")
      ->transform(CLI::Validator(embank::ExpandSize, ""));
  app.add_option("--gpu-memory", options.gpu_memory, "Like --memory, but only for a GPU")
      ->type_name("SIZE")
      ->transform(CLI::Validator(embank::ExpandSize, ""));
  embank::SecurityOptions security;
  app.add_option("--token-file", security.token_file, "The token that daemons must send");
  app.add_option("--tls-cert", security.tls_cert, "Use TLS, with this certificate");
  app.add_option("--tls-key", security.tls_key, "The certificate's key");
  app.add_option("--tls-client-ca", security.tls_client_ca,
                 "Take only daemons with a certificate that this authority has signed");
  app.add_flag("--insecure", security.insecure, "Listen beyond loopback without authentication");
  app.footer(
      "Example: embank-worker --model google-bert/bert-base-cased --listen 0.0.0.0:7200 "
      "--token-file token");
  app.failure_message([](const CLI::App* /*app*/, const CLI::Error& error) {
    return embank::Printable(error.what()) + "\nRun with --help for more information.\n";
  });
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? EXIT_SUCCESS : kUsageError;
  }

  absl::StatusOr<embank::Device> device = embank::OpenDevice(options);
  std::signal(SIGBUS, ExitOnBusError);
  if (models.empty()) {
    // It would load any folder that a caller names.
    if (!address.starts_with("unix:"))
      return Fail(absl::InvalidArgumentError("name its models with --model, to listen on a port."));
    embank::WorkerService service(std::move(device));
    embank::ServeAsWorker(address, service);
  }
  if (!device.ok()) return Fail(device.status());
  const absl::StatusOr<embank::Credentials> credentials = LoadCredentials(address, security);
  if (!credentials.ok()) return Fail(credentials.status());
  absl::StatusOr<embank::AllowedModels> allowed = embank::AllowedModels::Load(models);
  if (!allowed.ok()) return Fail(allowed.status());
  embank::WorkerService service(std::move(device), *std::move(allowed), *credentials);
  embank::ServeAsLoneWorker(address, service, *credentials);
}
