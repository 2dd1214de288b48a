// The flags that several subcommands share.

#pragma once

#include <CLI/CLI.hpp>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/str_join.h"
#include "absl/time/time.h"
#include "base/options.h"
#include "base/view.h"
#include "cli/job/chunks.h"
#include "cli/job/session.h"
#include "server/daemon.h"

namespace embank {

// For a command that works on a store as it is.
CLI::Option* AddStoreFlag(CLI::App& app, fs::path& store);
void AddSizeLimitFlag(CLI::App& app, DaemonOptions& options);

void AddViewFlags(CLI::App& app, ViewOptions& view);

// How a store is opened and its misses computed.
void AddDaemonFlags(CLI::App& app, DaemonOptions& options);

// For TCP, as a client; a daemon uses them too.
void AddCredentialFlags(CLI::App& app, SecurityOptions& options);

// --store or --server, and the credentials.
void AddTargetFlags(CLI::App& app, SessionOptions& options);

// Those, --model, and the view's options.
void AddSessionFlags(CLI::App& app, SessionOptions& options);

// How files are read, and --dataset. Call the second once the flags are parsed.
void AddCorpusFlags(CLI::App& app, Corpus& corpus);
absl::Status CheckCorpusFlags(Corpus& corpus);

// Takes seconds, or a number with a unit, such as "5m".
CLI::Option* AddDuration(CLI::App& app, const std::string& name, absl::Duration& target,
                         const std::string& help, absl::Duration least = absl::ZeroDuration());

template <typename Enum>
CLI::Option* AddChoice(CLI::App& app, const std::string& name, std::optional<Enum>& target,
                       const std::string& help) {
  const auto names = Names(Enum{1});
  return app
      .add_option_function<std::string>(
          name, [&target](const std::string& value) { target = FromName<Enum>(value); }, help)
      ->check(CLI::IsMember(std::vector<std::string>(names.begin(), names.end())).description(""))
      ->type_name(absl::StrJoin(names, "|"));
}

}  // namespace embank
