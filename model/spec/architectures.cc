#include "model/spec/architectures.h"

#include <algorithm>
#include <array>

#include "absl/strings/str_join.h"
#include "base/status.h"
#include "base/text.h"
#include "model/spec/config.h"
#include "model/spec/families/families.h"

namespace embank {
namespace {

constexpr TokenizerChoice kGenericOnly{.usual = "TokenizersBackend", .is_fixed = true};

constexpr std::array kArchitectures = {
    Architecture{"bert", 1, {"BertTokenizer"}, BertKeys, families::Bert},
    Architecture{"camembert", 1, {"CamembertTokenizer"}, BertKeys, families::Roberta},
    Architecture{"clip", 1, {"CLIPTokenizer"}, ClipKeys, families::Clip},
    Architecture{"clip_text_model", 1, {"TokenizersBackend"}, ClipKeys, families::ClipText},
    Architecture{"deberta-v2", 1, {"DebertaV2Tokenizer"}, DebertaKeys, families::DebertaV2},
    Architecture{"distilbert", 1, {"BertTokenizer"}, DistilBertKeys, families::DistilBert},
    Architecture{"electra", 1, {"BertTokenizer"}, BertKeys, families::Electra},
    Architecture{"ernie", 1, {"BertTokenizer"}, BertKeys, families::Ernie},
    Architecture{"esm", 1, {"EsmTokenizer"}, EsmKeys, families::Esm},
    Architecture{"gemma2", 1, {"GemmaTokenizer"}, Gemma2Keys, families::Gemma2},
    Architecture{"gemma3", 1, {"GemmaTokenizer"}, VisionLanguageKeys, families::Gemma3Vision},
    Architecture{"gemma3_text", 1, {"GemmaTokenizer"}, Gemma3Keys, families::Gemma3},
    Architecture{"gte", 1, {"XLMRobertaTokenizer"}, GteKeys, families::Gte, true},
    Architecture{"llama", 1, {"TokenizersBackend"}, LlamaKeys, families::Llama},
    Architecture{"llava", 1, kGenericOnly, VisionLanguageKeys, families::Llava},
    Architecture{"mistral", 1, kGenericOnly, MistralKeys, families::Mistral},
    Architecture{"mistral3", 1, kGenericOnly, VisionLanguageKeys, families::Mistral3},
    Architecture{"modernbert", 1, kGenericOnly, ModernBertKeys, families::ModernBert},
    Architecture{"mpnet", 1, {"MPNetTokenizer"}, MpnetKeys, families::Mpnet},
    Architecture{"mt5", 1, {"T5Tokenizer"}, T5Keys, families::Mt5},
    Architecture{"nomic_bert", 1, {"BertTokenizer"}, NomicBertKeys, families::NomicBert, true},
    Architecture{"qwen2", 1, {"Qwen2Tokenizer", true}, Qwen2Keys, families::Qwen2},
    Architecture{"qwen2_5_vl", 1, {"Qwen2Tokenizer"}, Qwen2Keys, families::Qwen2Vl},
    Architecture{"qwen2_vl", 1, {"Qwen2Tokenizer"}, Qwen2Keys, families::Qwen2Vl},
    Architecture{"qwen3", 1, {"Qwen2Tokenizer"}, Qwen3Keys, families::Qwen3},
    Architecture{"roberta", 1, {"RobertaTokenizer"}, BertKeys, families::Roberta},
    Architecture{"t5", 1, {"T5Tokenizer"}, T5Keys, families::T5},
    Architecture{"umt5", 1, kGenericOnly, T5Keys, families::Umt5},
    Architecture{"xlm-roberta", 1, {"XLMRobertaTokenizer"}, BertKeys, families::Roberta},
};

}  // namespace

absl::StatusOr<const Architecture*> FindArchitecture(std::string_view name) {
  for (const Architecture& architecture : kArchitectures) {
    if (architecture.name == name) return &architecture;
  }
  const auto append_name = [](std::string* out, const Architecture& known) {
    out->append(known.name);
  };
  return Unsupported("its architecture ", Quote(name), " is not built in (these are: ",
                     absl::StrJoin(kArchitectures, ", ", append_name), ").");
}

bool WasInFirstRelease(std::string_view name) {
  constexpr std::array kNames = {"bert",    "camembert", "deberta-v2", "distilbert",
                                 "electra", "ernie",     "modernbert", "mpnet",
                                 "qwen3",   "roberta",   "xlm-roberta"};
  return std::ranges::count(kNames, name) > 0;
}

absl::StatusOr<const Architecture*> ApplyArchitecture(Config& config) {
  absl::StatusOr<const Architecture*> architecture =
      FindArchitecture(config.Get<std::string>("model_type", ""));
  if (config.Get("auto_map", nlohmann::json::object()).contains("AutoModel") &&
      !(architecture.ok() && (*architecture)->began_as_own_code)) {
    config.Refuse("auto_map", "names code of the model's own, which embank does not run",
                  /*needs_own_code=*/true);
  }
  if (architecture.ok()) config.Apply({&ModelKeys(), &(*architecture)->keys()});
  EMBANK_RETURN_IF_ERROR(config.status());
  return architecture;
}

}  // namespace embank
