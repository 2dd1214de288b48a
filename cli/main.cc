#include <malloc.h>
#include <sysexits.h>

#include <CLI/CLI.hpp>
#include <csignal>
#include <cstdlib>
#include <iostream>
#include <map>

#include "absl/log/globals.h"
#include "absl/log/initialize.h"
#include "base/file.h"
#include "cli/command.h"

namespace embank {
namespace {

constexpr int kUsageError = 2;

void SetUpProcess() {
  absl::InitializeLog();
  // gRPC's own log repeats, less clearly, the errors that embank reports.
  if (!GetEnv("GRPC_VERBOSITY")) absl::SetStderrThreshold(absl::LogSeverityAtLeast::kFatal);
  std::signal(SIGPIPE, SIG_IGN);
  // Buffers of a batch's size come and go all the time; mapping each afresh costs more than a read.
  mallopt(M_MMAP_THRESHOLD, 32 << 20);
  mallopt(M_TRIM_THRESHOLD, 32 << 20);
  mallopt(M_ARENA_MAX, 4);
}

int Run(int argc, char** argv) {
  CLI::App app(
      "embank encodes text once with a frozen model, stores the vectors, and serves them in "
      "batches.",
      "embank");
  app.set_version_flag("--version", "embank " EMBANK_VERSION);
  app.require_subcommand(0, 1);
  std::map<const CLI::App*, Command> commands;
  const auto add = [&](const char* name, Command (*define)(CLI::App&)) {
    CLI::App* subcommand = app.add_subcommand(name);
    commands[subcommand] = define(*subcommand);
  };
  add("serve", DefineServe);
  add("encode", DefineEncode);
  add("get", DefineGet);
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? EXIT_SUCCESS : kUsageError;
  }
  if (app.get_subcommands().empty()) {
    std::cerr << app.help();
    return kUsageError;
  }

  SetUpProcess();
  const absl::Status status = commands.at(app.get_subcommands().front())();
  if (status.ok()) return EXIT_SUCCESS;
  std::cerr << "embank: " << status.message() << '\n';
  return absl::IsAborted(status) ? EX_TEMPFAIL : EXIT_FAILURE;
}

}  // namespace
}  // namespace embank

int main(int argc, char** argv) { return embank::Run(argc, argv); }
