#include <iostream>
#include <memory>
#include <nlohmann/json.hpp>

#include "absl/strings/str_format.h"
#include "base/status.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/flags.h"

namespace embank {
namespace {

struct StatusOptions {
  SessionOptions target;
  bool as_json = false;
};

// Unlike other commands, it never opens the store itself.
absl::StatusOr<v1::GetStatusResponse> Ask(const SessionOptions& target) {
  EMBANK_RETURN_IF_ERROR(target.CheckHasTarget());
  std::vector<std::string> addresses = target.servers;
  std::string context = "status";
  if (addresses.empty()) {
    EMBANK_RETURN_IF_ERROR(Daemon::CheckStore(target.daemon.store));
    const std::optional<DaemonInfo> owner = Daemon::Find(target.daemon.store);
    if (!owner || owner->address.empty())
      return absl::UnavailableError(
          absl::StrCat("no daemon serves the store ", target.daemon.store.string(), "."));
    addresses = {owner->address};
    context = absl::StrCat("the store was last opened by ", owner->description);
  }
  EMBANK_ASSIGN_OR_RETURN(
      const Client client,
      Within(context, Client::ConnectToAny(addresses, {.connect_timeout = absl::ZeroDuration(),
                                                       .timeout = absl::Seconds(10),
                                                       .security = target.daemon.security})));
  return client.GetStatus();
}

std::string ToJson(const v1::GetStatusResponse& status) {
  return nlohmann::ordered_json{
             {"version", status.version()},
             {"pid", status.pid()},
             {"uptime_seconds", status.uptime_seconds()},
             {"models", std::vector(status.models().begin(), status.models().end())},
             {"store_bytes", status.store_bytes()},
             {"store_full", status.store_full()},
             {"store_error", status.store_error()},
             {"hits", status.hits()},
             {"misses", status.misses()},
             {"computed", status.computed()},
             {"damaged", status.damaged()},
             {"queued", status.queued()},
             {"tokens", status.tokens()},
             {"workers", status.workers()},
             {"worker_starts", status.worker_starts()},
             {"model_loads", status.model_loads()},
             {"worker_error", status.worker_error()}}
             .dump(2, ' ', /*ensure_ascii=*/true) +
         "\n";
}

std::string Describe(const v1::GetStatusResponse& status) {
  std::string text =
      absl::StrFormat("daemon   embank %s, process %d, up for %s\n", Printable(status.version()),
                      status.pid(), absl::FormatDuration(absl::Seconds(status.uptime_seconds())));
  for (const std::string& model : status.models())
    absl::StrAppend(&text, "model    ", Quote(model), "\n");
  absl::StrAppendFormat(&text, "store    %s%s\n", FormatBytes(status.store_bytes()),
                        status.store_full() ? ", full" : "");
  absl::StrAppendFormat(&text, "entries  %d hits, %d misses, %d computed, %d damaged\n",
                        status.hits(), status.misses(), status.computed(), status.damaged());
  absl::StrAppendFormat(&text,
                        "workers  %d running, %d started; %d inputs queued, %d tokens encoded\n",
                        status.workers(), status.worker_starts(), status.queued(), status.tokens());
  for (const std::string& error : {status.store_error(), status.worker_error()}) {
    if (!error.empty()) absl::StrAppend(&text, "error    ", Quote(error), "\n");
  }
  return text;
}

}  // namespace

Command DefineStatus(CLI::App& app) {
  const auto options = std::make_shared<StatusOptions>();
  app.description("Tell what a daemon serves, and what it has done");
  app.footer("Example: embank status --store bank");
  AddTargetFlags(app, options->target);
  app.add_flag("--json", options->as_json, "Print JSON");
  return [options](const ConfigFile& /*config*/) {
    EMBANK_ASSIGN_OR_RETURN(const v1::GetStatusResponse status, Ask(options->target));
    std::cout << (options->as_json ? ToJson(status) : Describe(status)) << std::flush;
    return absl::OkStatus();
  };
}

}  // namespace embank
