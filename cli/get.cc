#include <unistd.h>

#include <cstring>
#include <memory>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "base/status.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/flags.h"
#include "cli/job/session.h"
#include "corpus/neighbours.h"

namespace embank {
namespace {

// With float, not double, so that each value prints with just the digits that identify it.
using FloatJson = nlohmann::basic_json<nlohmann::ordered_map, std::vector, std::string, bool,
                                       int64_t, uint64_t, float>;

absl::StatusOr<std::vector<std::string>> FindTexts(std::vector<std::string> arguments) {
  const auto mark = std::ranges::find(arguments, "--");
  const auto flag = std::find_if(arguments.begin(), mark, [](const std::string& argument) {
    return argument.size() > 1 && argument.starts_with('-');
  });
  if (flag != mark)
    return UsageError("there is no flag " + Quote(*flag) + ". If it is a text, put -- before it");
  if (mark != arguments.end()) arguments.erase(mark);
  if (arguments.empty()) return UsageError("give at least one text");
  return arguments;
}

template <typename Element>
std::vector<Element> Elements(std::string_view column) {
  std::vector<Element> elements(column.size() / sizeof(Element));
  if (!column.empty()) std::memcpy(elements.data(), column.data(), column.size());
  return elements;
}

void Describe(const Entry& entry, FloatJson& line) {
  line["truncated"] = entry.truncated;
  line["dtype"] = Name(entry.format.dtype);
  line["shape"] = {entry.rows, entry.format.width};
  if (entry.format.level == Level::kToken) {
    line["ids"] = Elements<int32_t>(entry.columns[kTokenIds]);
    line["offsets"] = Elements<std::array<int32_t, 2>>(entry.columns[kOffsets]);
    line["word_ids"] = Elements<int32_t>(entry.columns[kWordIds]);
    line["type_ids"] = Elements<uint8_t>(entry.columns[kTypeIds]);
  } else if (entry.format.level == Level::kWord) {
    line["empty_words"] =
        std::vector<bool>(entry.columns[kEmptyWords].begin(), entry.columns[kEmptyWords].end());
  }
  std::vector<std::vector<float>> rows(entry.rows, std::vector<float>(entry.format.width));
  for (size_t index = 0; std::vector<float>& row : rows) {
    for (float& value : row) value = entry.ValueAt(index++);
  }
  line["values"] = rows;
}

// As words, the texts make one document.
std::vector<Input> MakeInputs(std::span<const std::string> texts, const ViewInfo& view) {
  if (!TakesWords(view)) return {texts.begin(), texts.end()};
  NeighbourReader records(
      [&, next = texts.begin()]() mutable {
        return next == texts.end() ? std::nullopt : std::optional(Record{.input = *next++});
      },
      view.context);
  std::vector<Input> inputs;
  while (std::optional<Record> record = *records.Next())
    inputs.push_back(*std::move(record->words));
  return inputs;
}

absl::Status Get(const std::vector<std::string>& texts, const SessionOptions& options,
                 const ConfigFile& config) {
  EMBANK_ASSIGN_OR_RETURN(const std::vector<PlannedView> plan, PlanViews(options.views, config));
  if (plan.size() > 1) {
    return UsageError(config.views.empty()
                          ? "get takes one view. Give one --model and at most one --view"
                          : "get takes one view. Pick it with --view");
  }
  EMBANK_RETURN_IF_ERROR(options.CheckHasTarget());
  EMBANK_ASSIGN_OR_RETURN(const std::unique_ptr<Session> session, Session::Open(options, plan));
  const std::vector<Input> inputs = MakeInputs(texts, session->views().front().info);
  EMBANK_ASSIGN_OR_RETURN(const std::vector<Batch> batches,
                          session->Get(session->views(), inputs, {}));

  absl::Status first_failure;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const auto& [entry, hit] = batches.front().outcomes[i];
    FloatJson line;
    const Words* words = OwnWords(inputs[i]);
    line["input"] = words != nullptr ? FloatJson(*words) : FloatJson(texts[i]);
    if (entry.ok()) {
      line["hit"] = hit;
      Describe(*entry, line);
    } else {
      line["error"] = entry.status().message();
      first_failure.Update(Within(absl::StrCat("text ", i + 1), entry.status()));
    }
    const absl::Status written =
        WriteAll(STDOUT_FILENO,
                 Printable(line.dump(-1, ' ', false, FloatJson::error_handler_t::replace)) + "\n");
    if (!written.ok()) return errno == EPIPE ? first_failure : Within("standard output", written);
  }
  return first_failure;
}

}  // namespace

Command DefineGet(CLI::App& app) {
  const auto options = std::make_shared<SessionOptions>();
  app.description("Print the vectors of some texts as JSON Lines");
  app.footer(
      "Example: embank get \"Rain hit Oslo\" --model sentence-transformers/all-MiniLM-L6-v2 "
      "--store bank");
  // Not a positional option, in which CLI11 would split the text "[a,b]" into two.
  app.allow_extras();
  app.usage(
      "embank get [OPTIONS] [--] TEXT...\n\nAt word level, each text is split at its spaces. With "
      "--context, the texts are split in the same way, and make one document.");
  AddSessionFlags(app, *options);
  return [options, &app](const ConfigFile& config) {
    EMBANK_ASSIGN_OR_RETURN(const std::vector<std::string> texts, FindTexts(app.remaining()));
    return Get(texts, *options, config);
  };
}

}  // namespace embank
