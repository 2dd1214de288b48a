#include "model/weights/tensors.h"

#include <algorithm>
#include <array>
#include <ranges>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "base/status.h"
#include "base/text.h"
#include "model/spec/refusal.h"

namespace embank {
namespace {

std::string_view FirstPart(std::string_view name) { return name.substr(0, name.find('.')); }

// Within the encoder, these have no bearing on its output unless its settings call for them.
bool IsHarmless(std::string_view name, const TransformerSpec& spec) {
  constexpr std::array kEndings = {// Constants that older versions saved.
                                   ".position_ids", ".token_type_ids", ".inv_freq",
                                   // Tables that DeBERTa and ERNIE keep from their training.
                                   ".position_embeddings.weight", ".task_type_embeddings.weight",
                                   "_embeddings._weight"};
  if (std::ranges::any_of(kEndings, [name](const char* end) { return name.ends_with(end); }))
    return true;
  if (name == spec.names.tied_embeddings + ".weight") return true;
  // A configuration may use just the first layers.
  size_t layer = 0;
  return absl::ConsumePrefix(&name, spec.names.layer) &&
         absl::SimpleAtoi(FirstPart(name), &layer) && layer >= spec.layers.size();
}

// Takes a part's tensors out of `unused`. The error names one that is missing.
absl::Status TakePart(const EncoderPart& part, const std::string& prefix, TensorIndex& unused) {
  // Checkpoints converted from TensorFlow have the second of each pair of names.
  for (const auto& [suffix, old_suffix] : {std::pair{".weight", ".gamma"}, {".bias", ".beta"}}) {
    const std::string name = prefix + part.name + suffix;
    const auto found = unused.find(unused.contains(name) ? name : prefix + part.name + old_suffix);
    if (found == unused.end()) return Invalid("its weights lack the tensor ", name, ".");
    EMBANK_RETURN_IF_ERROR(CheckType(found->first, found->second));
    unused.erase(found);
    if (!part.has_bias) break;
  }
  return absl::OkStatus();
}

// Settles the names that differ between checkpoints of one architecture.
void ChooseNames(const TensorIndex& tensors, TransformerSpec& spec) {
  TensorNames& names = spec.names;
  const auto has = [&](const std::string& part) { return tensors.contains(names.prefix + part); };
  std::vector<std::string> prefixes = std::exchange(names.other_prefixes, {});
  prefixes.emplace_back();
  for (const std::string& other : prefixes) {
    if (!has(names.word_embeddings + ".weight") && !has(names.tied_embeddings + ".weight"))
      names.prefix = other;
  }
  if (!has(names.word_embeddings + ".weight") && has(names.tied_embeddings + ".weight"))
    std::swap(names.word_embeddings, names.tied_embeddings);
  if (!has(names.pooler + ".weight") || !has(names.pooler + ".bias")) names.pooler.clear();
  for (const std::string& name : std::views::keys(tensors)) {
    if (spec.saves_rotary_rates && names.rotary_rates.empty() && name.ends_with(".inv_freq"))
      names.rotary_rates = absl::StripPrefix(name, names.prefix);
  }
}

}  // namespace

std::vector<EncoderPart> ListParts(const TransformerSpec& spec) {
  using enum EncoderPart::Kind;
  const TensorNames& names = spec.names;
  std::vector<EncoderPart> parts;
  std::string at;
  const auto add = [&](const std::vector<std::string>& more, EncoderPart::Kind kind, bool bias) {
    for (const std::string& name : more) {
      if (!name.empty()) parts.push_back({at + name, kind, bias});
    }
  };
  add({names.word_embeddings, names.position_embeddings, names.type_embeddings,
       names.task_embeddings, names.relative_embeddings},
      kEmbeddings, false);
  add({names.embedding_norm, names.relative_norm, names.convolution_norm, names.final_norm}, kOther,
      spec.norm.bias);
  add({names.embedding_projection, names.pooler}, kLinear, true);
  add({names.convolution}, kOther, true);
  for (size_t layer = 0; layer < spec.layers.size(); ++layer) {
    at = absl::StrCat(names.layer, layer, ".");
    add(names.qkv, kLinear, spec.attention_bias);
    add({names.position_query, names.position_key}, kLinear, spec.attention_bias);
    add({names.own_relative_embeddings}, kEmbeddings, false);
    add({names.attention_output}, kLinear, spec.attention_output_bias);
    add(names.expansion, kLinear, spec.feed_forward_bias);
    add({names.contraction}, kLinear, spec.contraction_bias);
    add({names.query_norm, names.key_norm, names.feed_forward_norm, names.attention_output_norm,
         names.feed_forward_output_norm},
        kOther, spec.norm.bias);
    if (spec.HasAttentionNorm(layer)) add({names.attention_norm}, kOther, spec.norm.bias);
  }
  return parts;
}

bool IsWithinEncoder(const std::string& name, const TransformerSpec& spec) {
  const TensorNames& names = spec.names;
  return std::ranges::any_of(
      std::array{&names.word_embeddings, &names.tied_embeddings, &names.embedding_norm,
                 &names.embedding_projection, &names.layer, &names.final_norm},
      [&name](const std::string* part) { return FirstPart(*part) == FirstPart(name); });
}

absl::Status CheckType(const std::string& name, const StoredTensor& tensor) {
  if (std::ranges::count(std::array{"F32", "F16", "BF16", "F64"}, tensor.dtype) > 0)
    return absl::OkStatus();
  return NeedsOwnCode(Unsupported("its tensor ", Quote(name), " has the type ", Quote(tensor.dtype),
                                  ", and embank reads F32, F16, BF16 and F64."));
}

absl::Status AccountForTensors(const TensorIndex& tensors, ModelSpec& spec) {
  ChooseNames(tensors, spec.transformer);
  const TensorNames& names = spec.transformer.names;
  spec.description.has_pooler = !names.pooler.empty() || spec.transformer.pooled_id;

  TensorIndex unused = tensors;
  for (const EncoderPart& part : ListParts(spec.transformer))
    EMBANK_RETURN_IF_ERROR(TakePart(part, names.prefix, unused));
  if (!names.projection.empty())
    EMBANK_RETURN_IF_ERROR(
        TakePart({names.projection, EncoderPart::Kind::kLinear, false}, "", unused));
  for (const auto& [whole_name, tensor] : unused) {
    const std::string name(absl::StripPrefix(whole_name, names.prefix));
    if (!IsWithinEncoder(name, spec.transformer)) {
      spec.unused_heads.emplace(FirstPart(name));
    } else if (!IsHarmless(name, spec.transformer)) {
      return NeedsOwnCode(Unsupported("its encoder has the tensor ", Quote(whole_name),
                                      ", for which its config.json has no use."));
    }
  }
  return absl::OkStatus();
}

}  // namespace embank
