#include <fcntl.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <memory>

#include "absl/time/clock.h"
#include "base/log.h"
#include "base/status.h"
#include "cli/command.h"
#include "cli/flags.h"
#include "cli/progress.h"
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

absl::Status Serve(ServeOptions options) {
  options.daemon.on_download = ShowDownloads();
  EMBANK_ASSIGN_OR_RETURN(const std::unique_ptr<Daemon> daemon, Daemon::Start(options.daemon));
  StopOnSignals();
  const std::vector<std::string> models = daemon->ModelNames();
  if (models.empty() && options.exit_when_unused == absl::InfiniteDuration()) {
    return Invalid("the store ", options.daemon.store.string(),
                   " remembers no model. Name one with --model.");
  }
  if (!options.log_file.empty()) {
    EMBANK_ASSIGN_OR_RETURN(const Fd log,
                            OpenFile(options.log_file, O_WRONLY | O_CREAT | O_APPEND, 0600));
    dup2(log.get(), STDERR_FILENO);
  }
  for (const std::string& model : models) LogInfo("serving ", model);
  for (const std::string& address : daemon->Addresses()) LogInfo("listening on ", address);

  while (!stop_requested && daemon->UnusedFor() <= options.exit_when_unused)
    absl::SleepFor(absl::Milliseconds(50));
  LogInfo(stop_requested ? "stopping" : "stopping, because the last client has left");
  return absl::OkStatus();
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
  app.add_option("--store", options->daemon.store, "The store's folder, made if it is missing")
      ->required()
      ->type_name("DIR");
  app.add_option("--listen", options->daemon.listen,
                 "unix:PATH or HOST:PORT, besides the store's own unix:DIR/embank.sock")
      ->type_name("ADDRESS");
  AddDuration(app, "--idle-timeout", options->daemon.worker.idle_timeout,
              "Stop the worker after this long without a miss (default: 60s)");
  AddDuration(app, "--exit-when-unused", options->exit_when_unused,
              "Exit after this long without a client (default: never)");
  app.add_option("--log-file", options->log_file,
                 "Once started, append the log here and not to standard error")
      ->type_name("FILE");
  AddDaemonFlags(app, options->daemon);
  return [options] { return Serve(*options); };
}

}  // namespace embank
