#include <iostream>
#include <memory>
#include <nlohmann/json.hpp>
#include <system_error>

#include "absl/strings/str_format.h"
#include "base/status.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/flags.h"

namespace embank {
namespace {

struct MergeOptions {
  DaemonOptions daemon;
  std::vector<std::string> sources;
  bool as_json = false;
};

std::string Describe(const std::string& source, const v1::MergeResponse& counts, bool as_json) {
  const auto list = [](const auto& names) { return std::vector(names.begin(), names.end()); };
  if (as_json) {
    return nlohmann::ordered_json{{"source", source},
                                  {"added", counts.added()},
                                  {"equal", counts.equal()},
                                  {"conflicts", counts.conflicts()},
                                  {"damaged", counts.damaged()},
                                  {"datasets", list(counts.datasets())},
                                  {"conflicting_datasets", list(counts.conflicting_datasets())},
                                  {"damaged_datasets", list(counts.damaged_datasets())}}
        .dump();
  }
  std::string text =
      absl::StrFormat("%s: %d added, %d equal, %d conflicts, %d damaged", Printable(source),
                      counts.added(), counts.equal(), counts.conflicts(), counts.damaged());
  for (const std::string& name : counts.datasets()) absl::StrAppend(&text, "\n  data set ", name);
  for (const std::string& name : counts.conflicting_datasets()) {
    absl::StrAppend(&text, "\n  data set ", name,
                    " is left out, since the store has another of that name. `embank export` "
                    "replaces that.");
  }
  for (const std::string& name : counts.damaged_datasets())
    absl::StrAppend(&text, "\n  data set ", name, " is left out, since it is damaged.");
  return text;
}

absl::Status Merge(const MergeOptions& options) {
  for (std::error_code error; const std::string& source : options.sources) {
    EMBANK_RETURN_IF_ERROR(Daemon::CheckStore(source));
    if (fs::equivalent(source, options.daemon.store, error))
      return Invalid("the store ", source, " can't be merged into itself.");
  }
  auto next = options.sources.begin();
  return Administer(options.daemon, StoreUse::kCreate, [&](const AdminClient& admin) {
    for (; next != options.sources.end(); ++next) {
      EMBANK_ASSIGN_OR_RETURN(const v1::MergeResponse counts, MergeStore(admin, *next));
      std::cout << Describe(*next, counts, options.as_json) << '\n' << std::flush;
    }
    return absl::OkStatus();
  });
}

}  // namespace

Command DefineMerge(CLI::App& app) {
  const auto options = std::make_shared<MergeOptions>();
  app.description("Add other stores' entries and data sets to a store, which keeps what it has");
  app.footer("Example: embank merge --store bank shard-*");
  app.add_option("sources", options->sources, "The stores to read, which stay as they are")
      ->required()
      ->type_name("DIR");
  AddStoreFlag(app, options->daemon.store)
      ->description("The store to add to, made if it is missing");
  AddSizeLimitFlag(app, options->daemon);
  app.add_flag("--json", options->as_json, "Print each source's counts as a line of JSON");
  return [options](const ConfigFile& /*config*/) { return Merge(*options); };
}

}  // namespace embank
