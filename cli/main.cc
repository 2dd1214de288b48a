#include <malloc.h>
#include <sysexits.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <array>
#include <csignal>
#include <cstdlib>
#include <iostream>
#include <optional>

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

using Define = Command (*)(CLI::App&);
constexpr std::array<std::pair<std::string_view, Define>, 3> kCommands = {
    {{"serve", DefineServe}, {"encode", DefineEncode}, {"get", DefineGet}}};

// Returns the exit status, unless there is a command to run.
std::optional<int> Parse(CLI::App& app, int argc, char** argv) {
  try {
    app.parse(argc, argv);
    return std::nullopt;
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? EXIT_SUCCESS : kUsageError;
  }
}

int ShowOverview(int argc, char** argv) {
  CLI::App app(
      "embank encodes text once with a frozen model, stores the vectors, and serves them in "
      "batches.",
      "embank");
  app.set_version_flag("--version", "embank " EMBANK_VERSION);
  for (const auto& [name, define] : kCommands) define(*app.add_subcommand(std::string(name)));
  if (const std::optional<int> exit_status = Parse(app, std::min(argc, 2), argv))
    return *exit_status;
  std::cerr << app.help();
  return kUsageError;
}

int Run(int argc, char** argv) {
  const auto* found = std::ranges::find(kCommands, argc > 1 ? argv[1] : "",
                                        [](const auto& each) { return each.first; });
  if (found == kCommands.end()) return ShowOverview(argc, argv);
  // An App of its own, because CLI11 hands what follows a subcommand's "--" back to the parent.
  CLI::App app("", "embank " + std::string(found->first));
  const Command command = found->second(app);
  if (const std::optional<int> exit_status = Parse(app, argc - 1, argv + 1)) return *exit_status;

  SetUpProcess();
  const absl::Status status = command();
  if (status.ok()) return EXIT_SUCCESS;
  std::cerr << "embank: " << status.message() << '\n';
  return absl::IsAborted(status) ? EX_TEMPFAIL : EXIT_FAILURE;
}

}  // namespace
}  // namespace embank

int main(int argc, char** argv) { return embank::Run(argc, argv); }
