#include <iostream>
#include <memory>

#include "base/status.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/flags.h"

namespace embank {

Command DefineBackup(CLI::App& app) {
  const auto options = std::make_shared<DaemonOptions>();
  const auto destination = std::make_shared<std::string>();
  app.description("Copy a store as it is now, even while it is served");
  app.footer("Example: embank backup --store bank /shared/bank-monday");
  app.add_option("destination", *destination, "A new or empty folder, which becomes a store")
      ->required()
      ->type_name("DIR");
  AddStoreFlag(app, options->store);
  return [options, destination](const ConfigFile& /*config*/) {
    return Administer(*options, StoreUse::kChange, [&](const AdminClient& admin) {
      EMBANK_RETURN_IF_ERROR(admin.Backup(*destination));
      std::cout << "wrote " << Printable(*destination) << '\n';
      return absl::OkStatus();
    });
  };
}

}  // namespace embank
