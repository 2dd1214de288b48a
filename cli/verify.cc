#include <iostream>
#include <memory>

#include "base/status.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/flags.h"

namespace embank {
namespace {

absl::Status Verify(bool drop, const AdminClient& admin) {
  EMBANK_ASSIGN_OR_RETURN(const v1::VerifyResponse result, admin.Verify(drop));
  int64_t entries = 0;
  int64_t damaged = 0;
  int64_t recovered = 0;
  bool is_whole = true;
  for (const v1::VerifiedView& view : result.views()) {
    entries += view.entries();
    damaged += view.damaged();
    recovered += view.recovered();
    if (view.damaged() == 0 && !view.damaged_tables()) continue;
    is_whole = false;
    std::cout << "view " << view.id() << ": " << view.damaged() << " of " << view.entries()
              << " entries are damaged"
              << (view.damaged_tables()
                      ? ", and so is a file that lists them, so more may be lost\n"
                      : "\n");
  }
  std::cout << FormatCount(entries, "entry", "entries") << " in "
            << FormatCount(result.views_size(), "view") << ", " << damaged << " damaged"
            << (drop && !is_whole ? "; what was damaged is dropped\n" : "\n");
  if (recovered > 0) std::cout << recovered << " entries were whole in their files, and are kept\n";
  for (const std::string& name : result.datasets())
    std::cout << "data set " << name << " is whole\n";
  for (const std::string& name : result.damaged_datasets())
    std::cout << "data set " << name << " is damaged" << (drop ? ", and is set aside\n" : "\n");
  std::cout << std::flush;
  if (drop || (is_whole && result.damaged_datasets().empty())) return absl::OkStatus();
  if (is_whole) {
    return absl::DataLossError(
        "a data set is damaged. What is damaged is never served. Define it again, or export it "
        "from "
        "a backup.");
  }
  return absl::DataLossError(
      "the store is damaged. What is damaged is never served. `embank repair` brings back every "
      "entry whose bytes are whole, and so does `embank verify --drop` while a daemon runs.");
}

}  // namespace

Command DefineVerify(CLI::App& app) {
  const auto options = std::make_shared<DaemonOptions>();
  app.description("Read every entry and data set of a store, and report the damaged ones");
  app.footer("Example: embank verify --store bank --drop");
  AddStoreFlag(app, options->store);
  const CLI::Option* flag =
      app.add_flag("--drop", "Remove the damaged entries, so that they are computed again")
          ->configurable(false);
  return [options, flag](const ConfigFile& /*config*/) {
    const bool drop = flag->as<bool>();
    return Administer(*options, drop ? StoreUse::kChange : StoreUse::kRead,
                      [drop](const AdminClient& admin) { return Verify(drop, admin); });
  };
}

}  // namespace embank
