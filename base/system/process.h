#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "base/system/file.h"

namespace embank {

struct CommandLine {
  std::vector<std::string> arguments;  // The first is looked for on PATH.
  fs::path directory;                  // Empty: this process's.
};

// Starts a process with these standard streams. It has a session of its own, so that Ctrl-C reaches
// this process alone.
absl::StatusOr<pid_t> Spawn(CommandLine command, int input, int output, int errors);

// Where this program's modules and scripts are installed.
fs::path LibraryFolder();

}  // namespace embank
