#pragma once

#include <functional>

#include "absl/status/status.h"

namespace CLI {  // NOLINT(readability-identifier-naming)
class App;
}  // namespace CLI

namespace embank {

// Each Define function adds a subcommand's flags to `app`, and returns what runs it once they are
// parsed.
using Command = std::function<absl::Status()>;

Command DefineServe(CLI::App& app);
Command DefineEncode(CLI::App& app);
Command DefineGet(CLI::App& app);

}  // namespace embank
