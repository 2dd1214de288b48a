#pragma once

#include <functional>

#include "absl/status/status.h"
#include "cli/config.h"

namespace embank {

// Each Define function adds a subcommand's flags to `app`, and returns what runs it once they are
// parsed and the config file's settings are applied.
using Command = std::function<absl::Status(const ConfigFile&)>;

Command DefineServe(CLI::App& app);
Command DefineEncode(CLI::App& app);
Command DefineGet(CLI::App& app);
Command DefineLs(CLI::App& app);
Command DefineRm(CLI::App& app);
Command DefineVerify(CLI::App& app);
Command DefineBackup(CLI::App& app);
Command DefineMerge(CLI::App& app);

// An error for which the exit status is that of a flag that can't be parsed.
absl::Status UsageError(std::string_view message);

}  // namespace embank
