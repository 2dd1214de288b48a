#include "storage/format/catalog.h"

#include <nlohmann/json.hpp>

#include "absl/strings/str_cat.h"

namespace embank {

// A field that an older store lacks takes its default.
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(ModelDescription, fingerprint, worker, architecture,
                                                revision, is_superseded, unit, layers, width,
                                                has_pooler, is_causal, padding, max_positions,
                                                max_tokens, max_sentence_tokens, max_query_tokens,
                                                max_document_tokens, pools, head_width, normalize,
                                                dimensions, prompt, named_prompts, takes_task,
                                                unknown_id)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(ModelRecord, description, names)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(NameRecord, fingerprint, origin, source)

namespace {

std::string Dump(const nlohmann::json& json) {
  return json.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

template <typename Record>
absl::StatusOr<Record> Parse(std::string_view text) {
  try {
    return nlohmann::json::parse(text).get<Record>();
  } catch (const nlohmann::json::exception& error) {
    return absl::DataLossError(
        absl::StrCat("the store's list of models is damaged: ", error.what()));
  }
}

}  // namespace

std::string Serialize(const NameRecord& record) { return Dump(record); }

std::string Serialize(const ModelRecord& record, std::string_view earlier) {
  nlohmann::json json = nlohmann::json::parse(earlier, nullptr, /*allow_exceptions=*/false);
  json.merge_patch(record);
  return Dump(json);
}

absl::StatusOr<NameRecord> ParseNameRecord(std::string_view text) {
  return Parse<NameRecord>(text);
}
absl::StatusOr<ModelRecord> ParseModelRecord(std::string_view text) {
  return Parse<ModelRecord>(text);
}

}  // namespace embank
