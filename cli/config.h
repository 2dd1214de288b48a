// Settings from the file that --config names, and from variables. docs/reference.md describes both.

#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "base/system/file.h"

namespace CLI {  // NOLINT(readability-identifier-naming)
class App;
}  // namespace CLI

namespace embank {

// A flag's value, from somewhere else than the command line.
struct Setting {
  std::string key;  // The flag's name, without its dashes.
  std::vector<std::string> values;
  std::string origin;  // For messages, such as "bank.toml:3".
  fs::path folder;     // That relative paths start from, if not the working one.
};

struct ViewSettings {
  std::string name;
  std::vector<Setting> settings;
};

struct ConfigFile {
  std::vector<Setting> settings;
  std::vector<ViewSettings> views;  // In the file's order.
};

absl::StatusOr<ConfigFile> ReadConfig(const fs::path& path);

// Those such as EMBANK_CACHE_SIZE.
std::vector<Setting> ReadVariables();

// As if `app`'s flag were given, unless it has been. NOT_FOUND if there is no such flag.
absl::Status Apply(const Setting& setting, CLI::App& app);

}  // namespace embank
