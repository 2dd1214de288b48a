#include "server/http/openai.h"

#include <climits>

#include "absl/strings/escaping.h"
#include "base/json.h"
#include "base/model.h"
#include "base/status.h"
#include "base/text.h"
#include "server/reading/page_reader.h"

namespace embank {
namespace {

using nlohmann::json;
// With float, not double, so that each value prints with just the digits that identify it.
using FloatJson = nlohmann::basic_json<nlohmann::ordered_map, std::vector, std::string, bool,
                                       int64_t, uint64_t, float>;

constexpr size_t kMostInputs = 2048;

struct EmbeddingRequest {
  ViewOptions view;
  std::vector<Input> inputs;
  bool wants_base64 = false;
};

std::string Dump(const FloatJson& value) {
  return value.dump(-1, ' ', false, FloatJson::error_handler_t::replace);
}

HttpReply Refusal(const absl::Status& status, std::string_view param) {
  if (absl::IsNotFound(status) && param == "model") return ErrorReply(404, status.message(), param);
  if (absl::IsInvalidArgument(status) || absl::IsOutOfRange(status))
    return ErrorReply(400, status.message(), param);
  if (IsBusy(status)) return ErrorReply(429, status.message());
  // Clients retry a 429 or a 5xx, which can't mend these.
  if (absl::IsFailedPrecondition(status) || absl::IsResourceExhausted(status) ||
      absl::IsNotFound(status))
    return ErrorReply(422, status.message());
  return ErrorReply(absl::IsCancelled(status) ? 503 : 500, status.message());
}

absl::Status ReadInputs(json& value, std::vector<Input>& inputs) {
  if (!value.is_array()) value = json::array({std::move(value)});
  if (value.empty() || value.size() > kMostInputs)
    return Invalid("input must have 1 to ", kMostInputs, " texts, and has ", value.size(), ".");
  for (json& text : value) {
    if (text.is_number() || (text.is_array() && !text.empty() && text.front().is_number())) {
      return Invalid(
          "input must be text. Token ids here are usually tiktoken's, which would give wrong "
          "vectors. In LangChain, pass check_embedding_ctx_length=False.");
    }
    if (!text.is_string()) return Invalid("input must be a text, or a list of texts.");
    inputs.emplace_back(std::move(text.get_ref<std::string&>()));
  }
  return absl::OkStatus();
}

absl::Status ReadField(const std::string& name, json& value, EmbeddingRequest& request) {
  if (value.is_null() || name == "user") return absl::OkStatus();
  if (name == "input") return ReadInputs(value, request.inputs);
  if (name == "model") {
    if (!value.is_string()) return Invalid("model must be a text.");
    request.view.model = value.get<std::string>();
  } else if (name == "encoding_format") {
    if (value != "float" && value != "base64")
      return Invalid(R"(encoding_format must be "float" or "base64".)");
    request.wants_base64 = value == "base64";
  } else if (name == "dimensions") {
    if (!value.is_number_unsigned() || value.get<uint64_t>() > INT_MAX)
      return Invalid("dimensions must be a positive whole number.");
    request.view.dimensions = value.get<int>();
  } else {
    return Invalid("there is no field ", Quote(name), ".");
  }
  return absl::OkStatus();
}

// OpenAI's shortened vectors have length 1, where those of sentence-transformers are merely cut.
absl::StatusOr<BoundView> Bind(Bank& bank, ViewOptions options) {
  EMBANK_ASSIGN_OR_RETURN(BoundView bound, bank.Resolve(options));
  if (bound.view.normalize != Normalize::kBeforeCut) return bound;
  options.normalize = true;
  return bank.Resolve(options);
}

std::string Describe(const Entry& entry, size_t index, bool as_base64) {
  FloatJson item = {{"object", "embedding"}, {"index", index}};
  if (as_base64) {
    item["embedding"] = absl::Base64Escape(entry.columns[kValues]);
  } else {
    for (size_t i = 0; i < entry.format.width; ++i) item["embedding"].push_back(entry.ValueAt(i));
  }
  return Dump(item);
}

HttpReply Answer(Bank& bank, const ResolvedRequest& request, bool as_base64,
                 const IsCancelled& cancelled) {
  std::string body = R"({"object":"list","data":[)";
  int hits = 0;
  int truncated = 0;
  for (PageReader reader(bank, request, cancelled); reader.HasNext();) {
    const absl::StatusOr<Page> page = reader.Next();
    if (!page.ok()) return Refusal(page.status(), "input");
    for (size_t index = page->first_input; const auto& [entry, hit] : page->by_view.front()) {
      if (!entry.ok())
        return Refusal(Within(absl::StrCat("input ", index), entry.status()), "input");
      absl::StrAppend(&body, index == 0 ? "" : ",", Describe(*entry, index, as_base64));
      hits += hit ? 1 : 0;
      truncated += entry->truncated ? 1 : 0;
      ++index;
    }
  }
  // A hit is never tokenized, so there is no count of tokens.
  absl::StrAppend(&body, R"(],"model":)", Dump(request.views.front().model->PinnedName()),
                  R"(,"usage":{"prompt_tokens":0,"total_tokens":0}})");
  return {.body = std::move(body),
          .headers = {{"Embank-Hits", absl::StrCat(hits)},
                      {"Embank-Truncated", absl::StrCat(truncated)}}};
}

}  // namespace

HttpReply ErrorReply(int code, std::string_view message, std::string_view param) {
  return {.code = code,
          .body = Dump({{"error",
                         {{"message", message},
                          {"type", code < 500 ? "invalid_request_error" : "server_error"},
                          {"param", param.empty() ? FloatJson() : FloatJson(param)},
                          {"code", code == 404 && param == "model" ? FloatJson("model_not_found")
                                                                   : FloatJson()}}}})};
}

HttpReply CreateEmbeddings(Bank& bank, std::string_view body, const IsCancelled& cancelled) {
  absl::StatusOr<json> fields = ParseJson(body);
  if (!fields.ok()) {
    // The rest quotes the body, and errors end up in logs.
    const std::string_view message = fields.status().message();
    return ErrorReply(400, message.substr(0, message.find("; last read")));
  }
  if (!fields->is_object()) return ErrorReply(400, "the body must be a JSON object.");
  EmbeddingRequest request;
  for (const auto& [name, value] : fields->items()) {
    if (const absl::Status status = ReadField(name, value, request); !status.ok())
      return Refusal(status, name);
  }
  if (request.inputs.empty()) return ErrorReply(400, "input is required.", "input");

  absl::StatusOr<BoundView> view = Bind(bank, request.view);
  if (!view.ok())
    return Refusal(view.status(), absl::IsNotFound(view.status()) || !request.view.dimensions
                                      ? "model"
                                      : "dimensions");
  ResolvedRequest resolved{.views = {*std::move(view)}, .inputs = std::move(request.inputs)};
  if (const absl::Status status = AddKeys(resolved); !status.ok()) return Refusal(status, "input");
  return Answer(bank, resolved, request.wants_base64, cancelled);
}

HttpReply ListModels(const Bank& bank) {
  const v1::GetStatusResponse status = bank.GetStatus();
  FloatJson models = FloatJson::array();
  for (const std::string& model : status.models())
    models.push_back({{"id", SplitFingerprint(model).name},
                      {"object", "model"},
                      {"created", 0},
                      {"owned_by", "embank"}});
  return {.body = Dump({{"object", "list"}, {"data", models}})};
}

}  // namespace embank
