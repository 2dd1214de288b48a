#include <fcntl.h>
#include <malloc.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <cstdlib>
#include <memory>

#include "absl/time/clock.h"
#include "base/status.h"
#include "base/system/log.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/flags.h"
#include "cli/job/progress.h"
#include "server/daemon.h"

namespace embank {
namespace {

struct ServeOptions {
  DaemonOptions daemon;
  fs::path log_file;
  absl::Duration exit_when_unused = absl::InfiniteDuration();
};

std::atomic<bool> stop_requested = false;

// A second signal ends the process at once, which the store survives.
void StopOnSignals() {
  struct sigaction action{};
  action.sa_handler = [](int) { stop_requested = true; };
  action.sa_flags = static_cast<int>(SA_RESETHAND | SA_RESTART);
  for (const int signal : {SIGINT, SIGTERM}) sigaction(signal, &action, nullptr);
}

absl::Status Serve(ServeOptions options, const ConfigFile& config) {
  const fs::path store =
      options.daemon.store.empty() ? options.daemon.storage.base : options.daemon.store;
  if (store.empty()) return UsageError("--store or --base is required");
  if (options.daemon.store.empty() && options.daemon.listen.empty() && options.daemon.http.empty())
    return UsageError("a replica, which has no --store, needs --listen or --http");
  if (options.daemon.serves_remembered) {
    EMBANK_ASSIGN_OR_RETURN(options.daemon.models, ModelsToServe(options.daemon.models, config));
  } else {
    options.daemon.models.clear();  // Those of a variable or a config file.
  }
  // Until it has started, there is nothing to drain.
  std::signal(SIGTERM, [](int) { std::_Exit(EXIT_SUCCESS); });
  options.daemon.on_download = ShowDownloads();
  EMBANK_ASSIGN_OR_RETURN(const std::unique_ptr<Daemon> daemon, Daemon::Start(options.daemon));
  StopOnSignals();
  const std::vector<std::string> models = daemon->ModelNames();
  if (models.empty() && options.exit_when_unused == absl::InfiniteDuration()) {
    return Invalid("the store ", store.string(), " remembers no model. Name one with --model.");
  }
  if (!options.log_file.empty()) {
    EMBANK_ASSIGN_OR_RETURN(const Fd log,
                            OpenFile(options.log_file, O_WRONLY | O_CREAT | O_APPEND, 0600));
    dup2(log.get(), STDERR_FILENO);
  }
  for (const std::string& model : models) LogInfo("serving ", model);
  if (!daemon->MetricsUrl().empty()) LogInfo("metrics at ", daemon->MetricsUrl());
  if (!daemon->HttpUrl().empty()) LogInfo("answering at ", daemon->HttpUrl());
  for (const std::string& address : daemon->Addresses()) LogInfo("listening on ", address);

  constexpr int kTicksPerTrim = 600;
  for (int64_t tick = 1; !stop_requested && daemon->UnusedFor() <= options.exit_when_unused;
       ++tick) {
    absl::SleepFor(absl::Milliseconds(50));
    // Otherwise the heap keeps the pages of every burst, between blocks that are still in use.
    if (tick % kTicksPerTrim == 0) malloc_trim(0);
  }
  LogInfo(stop_requested ? "stopping" : "stopping, because the last client has left");
  return absl::OkStatus();
}

void AddPortFlags(CLI::App& app, DaemonOptions& options) {
  app.option_defaults()->group("Security");
  AddCredentialFlags(app, options.security);
  app.add_option("--tls-client-ca", options.security.tls_client_ca,
                 "Accept only clients with a certificate that this authority has signed")
      ->type_name("FILE");
  app.add_flag("--insecure", options.security.insecure,
               "Listen beyond loopback without a token or clients' certificates");

  app.option_defaults()->group("Limits");
  const CLI::Validator count = CLI::Range(1, 1 << 20).description("");
  app.add_option(
         "--max-connections", options.limits.max_connections,
         "The most clients at once on each socket or port; more are told to wait (default: 4096)")
      ->check(count);
  app.add_option(
         "--max-queue", options.limits.max_queue,
         "The most requests that may wait for misses; more are told to wait (default: 1024)")
      ->check(count);
  app.add_option("--max-shared-memory", options.limits.max_shared_memory,
                 "The most shared memory for all clients together; past it, values go through the "
                 "socket (default: 16GB)")
      ->transform(CLI::Validator(ExpandSize, ""))
      ->type_name("SIZE");
  AddDuration(app, "--stall-timeout", options.limits.stall_timeout,
              "Drop a call whose client neither sends nor reads for this long (default: 60s)",
              absl::Seconds(1));
}

}  // namespace

Command DefineServe(CLI::App& app) {
  const auto options = std::make_shared<ServeOptions>();
  app.description("Serve a store's vectors, and compute what it lacks");
  app.footer(
      "Example: embank serve --model google-bert/bert-base-cased --store bank --listen "
      "unix:/tmp/embank.sock");
  app.add_option("--model", options->daemon.models,
                 "A folder, a Hub name such as owner/model[@revision], or "
                 "python:INTERPRETER:MODULE:FUNCTION[:ARGUMENT]; NAME=MODEL renames it. "
                 "Repeat it for more (default: the models that the store remembers)")
      ->type_name("MODEL");
  app.add_flag_callback(
         "--no-models", [options] { options->daemon.serves_remembered = false; },
         "With --exit-when-unused: serve no model until the store's owner adds one")
      ->configurable(false);
  AddStoreFlag(app, options->daemon.store)
      ->description(
          "The store's folder, made if it is missing. With --base and no --store, the daemon is a "
          "read-only replica");
  app.add_option("--listen", options->daemon.listen,
                 "unix:PATH or HOST:PORT, besides the store's own unix:DIR/embank.sock")
      ->type_name("ADDRESS");
  app.add_option("--http", options->daemon.http, "Also answer OpenAI's POST /v1/embeddings here")
      ->type_name("HOST:PORT");
  app.add_option("--metrics", options->daemon.metrics,
                 "Serve /metrics, /livez, /readyz and /healthz here")
      ->type_name("HOST:PORT");
  AddDuration(app, "--idle-timeout", options->daemon.worker.idle_timeout,
              "Stop the worker after this long without a miss (default: 60s)");
  AddDuration(app, "--exit-when-unused", options->exit_when_unused,
              "Exit after this long without a client (default: never)");
  app.add_option("--log-file", options->log_file,
                 "Once started, append the log here and not to standard error")
      ->type_name("FILE");
  AddPortFlags(app, options->daemon);
  AddDaemonFlags(app, options->daemon);
  return [options](const ConfigFile& config) { return Serve(*options, config); };
}

}  // namespace embank
