#include "cli/config.h"

#include <toml++/toml.h>
#include <CLI/CLI.hpp>
#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "base/model.h"
#include "base/status.h"
#include "base/text.h"

namespace embank {
namespace {

using Item = std::pair<std::string, const toml::node*>;

// A table keeps its keys sorted.
std::vector<Item> InFileOrder(const toml::table& table) {
  std::vector<Item> items;
  for (const auto& [key, node] : table) items.emplace_back(key.str(), &node);
  std::ranges::sort(items, {}, [](const Item& item) {
    return std::pair(item.second->source().begin.line, item.second->source().begin.column);
  });
  return items;
}

std::optional<std::string> TextOf(const toml::node& node) {
  if (node.is_string()) return node.value<std::string>();
  if (node.is_boolean()) return *node.value<bool>() ? "true" : "false";
  if (node.is_integer()) return absl::StrCat(*node.value<int64_t>());
  if (node.is_floating_point()) return absl::StrCat(*node.value<double>());
  return std::nullopt;
}

std::string Origin(const fs::path& path, const toml::source_region& source) {
  return absl::StrCat(path.string(), ":", source.begin.line);
}

absl::StatusOr<Setting> ReadSetting(const fs::path& path, const Item& item) {
  const auto& [key, node] = item;
  Setting setting{.key = absl::StrReplaceAll(key, {{"_", "-"}}),
                  .origin = Origin(path, node->source()),
                  .folder = path.parent_path()};
  std::vector<const toml::node*> values = {node};
  if (node->is_array()) {
    values.clear();
    for (const toml::node& value : *node->as_array()) values.push_back(&value);
  }
  for (const toml::node* value : values) {
    const std::optional<std::string> text = TextOf(*value);
    if (!text) {
      return Invalid(setting.origin, ": ", Quote(key),
                     " must be a text, a number, true, false, or a list of those. The only tables "
                     "are [view.NAME].");
    }
    setting.values.push_back(*text);
  }
  return setting;
}

// So that a file means the same from any working folder.
std::string Anchor(const std::string& value, const CLI::Option& flag, const fs::path& folder) {
  const std::string type = flag.get_type_name();
  if (folder.empty() || value.empty()) return value;
  if (type == "DIR" || type == "FILE") return folder / value;
  if (type != "MODEL") return value;
  const auto [alias, source] = SplitAlias(value, folder);
  if (!source.starts_with('.') && !IsDirectory(folder / source)) return value;
  return absl::StrCat(alias, alias.empty() ? "" : "=", AbsolutePath(folder / source).string());
}

}  // namespace

absl::StatusOr<ConfigFile> ReadConfig(const fs::path& path) {
  EMBANK_ASSIGN_OR_RETURN(const std::string text, ReadFile(path, 1 << 20));
  toml::table table;
  try {
    table = toml::parse(text);
  } catch (const toml::parse_error& error) {
    return Invalid(Origin(path, error.source()), ": this is not TOML in UTF-8. ",
                   ScrubUtf8(error.description()));
  }
  ConfigFile config;
  for (const Item& item : InFileOrder(table)) {
    if (item.first != "view" || !item.second->is_table()) {
      EMBANK_ASSIGN_OR_RETURN(config.settings.emplace_back(), ReadSetting(path, item));
      continue;
    }
    for (const auto& [name, node] : InFileOrder(*item.second->as_table())) {
      if (!node->is_table())
        return Invalid(Origin(path, node->source()), ": a view needs a name, as in [view.words].");
      ViewSettings& view = config.views.emplace_back(name);
      for (const Item& option : InFileOrder(*node->as_table())) {
        EMBANK_ASSIGN_OR_RETURN(view.settings.emplace_back(), ReadSetting(path, option));
      }
    }
  }
  return config;
}

std::vector<Setting> ReadVariables() {
  std::vector<Setting> settings;
  // No option of a view, or of reading: a forgotten variable would change results silently.
  for (const char* key : {"store",          "server",
                          "model",          "listen",
                          "http",           "metrics",
                          "base",           "worker",
                          "worker-program", "device",
                          "threads",        "memory",
                          "gpu-memory",     "max-loaded",
                          "cache-size",     "max-store-size",
                          "idle-timeout",   "log-file",
                          "worker-timeout", "max-connections",
                          "max-queue",      "max-shared-memory",
                          "stall-timeout",  "token-file",
                          "tls-cert",       "tls-key",
                          "tls-ca",         "tls-client-ca",
                          "insecure"}) {
    const std::string name =
        "EMBANK_" + absl::StrReplaceAll(absl::AsciiStrToUpper(key), {{"-", "_"}});
    if (const std::optional<std::string> value = GetEnv(name.c_str()))
      settings.push_back({.key = key, .values = {*value}, .origin = name});
  }
  return settings;
}

absl::Status Apply(const Setting& setting, CLI::App& app) {
  CLI::Option* const flag = app.get_option_no_throw("--" + setting.key);
  if (flag == nullptr || !flag->get_configurable())
    return absl::NotFoundError(
        absl::StrCat(setting.origin, ": there is no setting ", Quote(setting.key), "."));
  if (flag->count() > 0 || setting.values.empty()) return absl::OkStatus();
  std::vector<std::string> values;
  values.reserve(setting.values.size());
  for (const std::string& value : setting.values)
    values.push_back(Anchor(value, *flag, setting.folder));
  if (flag->get_type_name() == "LIST") values = {absl::StrJoin(values, ",")};
  try {
    for (const std::string& value : values)
      flag->add_result(flag->get_expected_min() == 0 ? flag->get_flag_value(setting.key, value)
                                                     : value);
    flag->run_callback();
    return absl::OkStatus();
  } catch (const CLI::Error& error) {
    return Invalid(setting.origin, ": ", error.what());
  }
}

}  // namespace embank
