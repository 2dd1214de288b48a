#include <iostream>
#include <memory>
#include <nlohmann/json.hpp>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "base/status.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/flags.h"

namespace embank {
namespace {

using Json = nlohmann::ordered_json;

constexpr size_t kShownDigits = 12;

// Without the lines that tell its model.
ViewLines OptionsOf(const v1::StoredView& view) {
  ViewLines lines = ParseCanonicalText(view.canonical_text());
  std::erase_if(lines, [](const auto& line) {
    return line.first == "model" || line.first == "worker" || line.first == "architecture" ||
           line.first == "revision";
  });
  return lines;
}

std::string Plainly(const std::string& text) {
  const std::string quoted = Quote(text);
  return quoted.size() == text.size() + 2 && text.find(' ') == std::string::npos ? text : quoted;
}

Json ToJson(const v1::StoredDataset& stored) {
  Json columns = Json::array();
  for (const v1::DatasetColumn& column : stored.dataset().columns()) {
    columns.push_back({{"name", column.name()},
                       {"type", Name(static_cast<ColumnType>(column.type()))},
                       {"is_list", column.is_list()},
                       {"has_nulls", column.has_nulls()}});
  }
  Json views = Json::array();
  for (const v1::DatasetCoverage& view : stored.views())
    views.push_back({{"id", view.view()}, {"stored", view.rows()}, {"bytes", view.bytes()}});
  return {{"name", stored.dataset().name()},
          {"id", stored.dataset().id()},
          {"inputs", stored.dataset().rows()},
          {"bytes", stored.bytes()},
          {"columns", columns},
          {"views", views},
          {"replaced", stored.replaced()},
          {"in_base", stored.in_base()},
          {"error", stored.error().empty() ? Json() : Json(stored.error())}};
}

Json ToJson(const v1::ListResponse& store) {
  Json models = Json::array();
  for (const v1::StoredModel& model : store.models()) {
    Json views = Json::array();
    for (const v1::StoredView& view : model.views()) {
      Json options = Json::object();
      for (const auto& [name, value] : OptionsOf(view)) options[name] = value;
      views.push_back({{"id", view.id()},
                       {"entries", view.entries()},
                       {"bytes", view.bytes()},
                       {"superseded", view.superseded()},
                       {"in_base", view.in_base()},
                       {"options", options}});
    }
    models.push_back(
        {{"fingerprint", model.fingerprint()},
         {"names", std::vector(model.names().begin(), model.names().end())},
         {"earlier_names", std::vector(model.earlier_names().begin(), model.earlier_names().end())},
         {"architecture", model.architecture()},
         {"views", views}});
  }
  Json datasets = Json::array();
  for (const v1::StoredDataset& stored : store.datasets()) datasets.push_back(ToJson(stored));
  return {{"models", models}, {"datasets", datasets}};
}

std::string Describe(const v1::StoredView& view) {
  std::string text = absl::StrFormat("  %s %10d entries %10s ", view.id().substr(0, kShownDigits),
                                     view.entries(), FormatBytes(view.bytes()));
  for (const auto& [name, value] : OptionsOf(view))
    absl::StrAppend(&text, " ", name, "=", Plainly(value));
  return absl::StrCat(text, view.superseded() ? " (superseded)" : "",
                      view.in_base() ? " (in the base)" : "", "\n");
}

std::string Describe(const v1::StoredDataset& stored) {
  if (!stored.error().empty()) return Printable(stored.error()) + "\n";
  const int64_t rows = stored.dataset().rows();
  std::string text = absl::StrCat(
      DescribeDataset(stored.dataset()), "; ", FormatBytes(stored.bytes()),
      stored.replaced() ? " (replaced)" : "", stored.in_base() ? " (in the base)" : "", "\n");
  for (const v1::DatasetCoverage& view : stored.views()) {
    absl::StrAppendFormat(&text, "  %s %10d stored  %10s  %d%%\n",
                          view.view().substr(0, kShownDigits), view.rows(),
                          FormatBytes(view.bytes()), 100 * view.rows() / rows);
  }
  return text;
}

std::string Describe(const v1::ListResponse& store) {
  std::string text;
  int64_t entries = 0;
  uint64_t bytes = 0;
  for (const v1::StoredModel& model : store.models()) {
    std::vector<std::string> names;
    for (const std::string& name : model.names()) names.push_back(Plainly(name));
    for (const std::string& name : model.earlier_names()) names.push_back("once " + Plainly(name));
    absl::StrAppend(&text, absl::StrJoin(names, ", "), " (", Plainly(model.architecture()), ", ",
                    model.fingerprint().substr(0, kShownDigits), ")\n");
    for (const v1::StoredView& view : model.views()) {
      text += Describe(view);
      entries += view.entries();
      bytes += view.bytes();
    }
  }
  for (const v1::StoredDataset& stored : store.datasets()) text += Describe(stored);
  return absl::StrCat(text, FormatCount(entries, "entry", "entries"), ", ", FormatBytes(bytes),
                      "\n");
}

}  // namespace

Command DefineLs(CLI::App& app) {
  const auto options = std::make_shared<DaemonOptions>();
  app.description("List a store's models, views and data sets, with their entries and bytes");
  app.footer("Example: embank ls --store bank");
  AddStoreFlag(app, options->store);
  const CLI::Option* as_json = app.add_flag("--json", "Print JSON");
  return [options, as_json](const ConfigFile& /*config*/) {
    return Administer(*options, StoreUse::kRead, [&](const AdminClient& admin) {
      EMBANK_ASSIGN_OR_RETURN(const v1::ListResponse store, admin.List(/*count_entries=*/true));
      std::cout << (as_json->as<bool>() ? ToJson(store).dump(2) + "\n" : Describe(store))
                << std::flush;
      return absl::OkStatus();
    });
  };
}

}  // namespace embank
