#include <malloc.h>
#include <sysexits.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <iostream>
#include <optional>
#include <span>

#include "absl/log/globals.h"
#include "absl/log/initialize.h"
#include "base/status.h"
#include "base/system/file.h"
#include "base/text.h"
#include "cli/command.h"

namespace embank {
namespace {

constexpr int kUsageError = 2;
constexpr std::string_view kUsageMark = "embank/usage";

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

// Returns the exit status, unless there is a command to run.
std::optional<int> Parse(CLI::App& app, int argc, char** argv) {
  app.failure_message([](const CLI::App* /*app*/, const CLI::Error& error) {
    return Printable(error.what()) + "\nRun with --help for more information.\n";
  });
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
  for (const auto& [name, define] : kSubcommands) define(*app.add_subcommand(std::string(name)));
  if (const std::optional<int> exit_status = Parse(app, std::min(argc, 2), argv))
    return *exit_status;
  std::cerr << app.help();
  return kUsageError;
}

bool IsSettingOfAnyCommand(const Setting& setting) {
  return std::ranges::any_of(kSubcommands, [&](const auto& each) {
    CLI::App app;
    const Command command = each.define(app);
    return !absl::IsNotFound(Apply({.key = setting.key}, app));
  });
}

// One file serves all commands, so each passes over the others' settings.
absl::Status ApplyEach(std::span<const Setting> settings, CLI::App& app) {
  const CLI::Option* store = app.get_option_no_throw("--store");
  const bool has_store = store != nullptr && store->count() > 0;
  for (const Setting& setting : settings) {
    if (has_store && setting.key == "server") continue;
    const absl::Status status = Apply(setting, app);
    if (!absl::IsNotFound(status) || !IsSettingOfAnyCommand(setting))
      EMBANK_RETURN_IF_ERROR(status);
  }
  return absl::OkStatus();
}

absl::StatusOr<ConfigFile> ApplySettings(fs::path path, CLI::App& app) {
  EMBANK_RETURN_IF_ERROR(ApplyEach(ReadVariables(), app));
  if (path.empty()) path = GetEnv("EMBANK_CONFIG").value_or("");
  if (path.empty()) return ConfigFile();
  EMBANK_ASSIGN_OR_RETURN(ConfigFile config, ReadConfig(path));
  EMBANK_RETURN_IF_ERROR(ApplyEach(config.settings, app));
  return config;
}

int RunProgram(int argc, char** argv) {
  const auto* found = std::ranges::find(kSubcommands, argc > 1 ? argv[1] : "", &Subcommand::name);
  if (found == kSubcommands.end()) return ShowOverview(argc, argv);
  // An App of its own, because CLI11 hands what follows a subcommand's "--" back to the parent.
  CLI::App app("", "embank " + std::string(found->name));
  fs::path config_path;
  app.add_option("--config", config_path, "A TOML file of settings, which flags override")
      ->type_name("FILE")
      ->configurable(false);
  const Command command = found->define(app);
  if (const std::optional<int> exit_status = Parse(app, argc - 1, argv + 1)) return *exit_status;

  SetUpProcess();
  const absl::StatusOr<ConfigFile> config = ApplySettings(config_path, app);
  const absl::Status status = config.ok() ? command(*config) : config.status();
  if (status.ok()) return EXIT_SUCCESS;
  std::cerr << "embank: " << Printable(status.message()) << '\n';
  if (!config.ok() || status.GetPayload(kUsageMark)) return kUsageError;
  return absl::IsAborted(status) ? EX_TEMPFAIL : EXIT_FAILURE;
}

}  // namespace

absl::Status UsageError(std::string_view message) {
  absl::Status status = Invalid(message, ". Run with --help for more.");
  status.SetPayload(kUsageMark, {});
  return status;
}

}  // namespace embank

int main(int argc, char** argv) { return embank::RunProgram(argc, argv); }
