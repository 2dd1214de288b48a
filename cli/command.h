#pragma once

#include <array>
#include <functional>
#include <string_view>

#include "absl/status/status.h"
#include "cli/config.h"

namespace embank {

// Each Define function adds a subcommand's flags to `app`, and returns what runs it once they are
// parsed and the config file's settings are applied.
using Command = std::function<absl::Status(const ConfigFile&)>;

Command DefineServe(CLI::App& app);
Command DefineEncode(CLI::App& app);
Command DefineGet(CLI::App& app);
Command DefineImport(CLI::App& app);
Command DefineExport(CLI::App& app);
Command DefineLs(CLI::App& app);
Command DefineRm(CLI::App& app);
Command DefineVerify(CLI::App& app);
Command DefineRepair(CLI::App& app);
Command DefineBackup(CLI::App& app);
Command DefineMerge(CLI::App& app);
Command DefineStatus(CLI::App& app);
Command DefineCompletion(CLI::App& app);

struct Subcommand {
  std::string_view name;
  Command (*define)(CLI::App&);
};
inline constexpr auto kSubcommands = std::to_array<Subcommand>({{"serve", DefineServe},
                                                                {"encode", DefineEncode},
                                                                {"get", DefineGet},
                                                                {"import", DefineImport},
                                                                {"export", DefineExport},
                                                                {"ls", DefineLs},
                                                                {"rm", DefineRm},
                                                                {"verify", DefineVerify},
                                                                {"repair", DefineRepair},
                                                                {"backup", DefineBackup},
                                                                {"merge", DefineMerge},
                                                                {"status", DefineStatus},
                                                                {"completion", DefineCompletion}});

// An error for which the exit status is that of a flag that can't be parsed.
absl::Status UsageError(std::string_view message);

}  // namespace embank
