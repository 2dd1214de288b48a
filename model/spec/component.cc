#include "model/spec/component.h"

#include <algorithm>
#include <array>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "base/status.h"
#include "base/text.h"
#include "model/spec/architectures.h"
#include "model/spec/refusal.h"
#include "model/tokenizer/tokenizer_files.h"

namespace embank {
namespace {

constexpr std::string_view kTextEncoder = "text_encoder";

// A part is listed with its library and its class, which are null if the pipeline goes without it.
bool ListsPart(const Config& index, const std::string& name) {
  if (!index.json().contains(name)) return false;
  const nlohmann::json& part = index.json()[name];
  return part.is_array() && part.size() == 2 && part[0].is_string() && part[1].is_string();
}

std::string ClassOfPart(Config& index, const std::string& name) {
  const nlohmann::json& part = index.json()[name];
  if (part[0] != "transformers")
    index.Refuse(name, "is of another library than transformers", /*needs_own_code=*/true);
  return part[1];
}

// Earlier releases ran such a folder with no look at the pipeline, and it keeps its fingerprint.
absl::StatusOr<bool> RunsByItself(ModelFiles files) {
  if (!files.Has("config.json")) return true;
  EMBANK_ASSIGN_OR_RETURN(Config config, files.Peek("config.json"));
  return WasInFirstRelease(config.Get<std::string>("model_type", "")) &&
         (HasTokenizer(files) || files.Has("modules.json"));
}

// As "Qwen2_5_VLForConditionalGeneration" is of "qwen2_5_vl".
bool IsClassOf(std::string_view model_class, std::string_view architecture) {
  const auto letters = [](std::string_view name) {
    return absl::AsciiStrToLower(absl::StrReplaceAll(name, {{"_", ""}, {"-", ""}}));
  };
  const std::string family = letters(architecture.substr(0, architecture.find("_text")));
  constexpr std::array kEndings = {"model",       "encodermodel",
                                   "textmodel",   "textmodelwithprojection",
                                   "forcausallm", "forconditionalgeneration"};
  return std::ranges::any_of(
      kEndings, [&](const char* ending) { return letters(model_class) == family + ending; });
}

}  // namespace

absl::StatusOr<std::optional<Component>> FindComponent(ModelFiles& root, const std::string& name) {
  if (!absl::StrContains(name, kTextEncoder) || !root.Has(kModelIndex)) return std::nullopt;
  EMBANK_ASSIGN_OR_RETURN(const bool is_whole, RunsByItself(root.Subfolder(name)));
  // It is fetched in any case, for whoever wants to know the pipeline's class.
  absl::StatusOr<Config> index = root.Peek(kModelIndex);
  if (is_whole) return std::nullopt;
  EMBANK_RETURN_IF_ERROR(index.status());
  const std::string tokenizer = absl::StrReplaceAll(name, {{kTextEncoder, "tokenizer"}});
  if (!ListsPart(*index, name) || !ListsPart(*index, tokenizer)) return std::nullopt;
  // A pipeline with code of its own has a list here.
  const auto pipeline = index->Get("_class_name", nlohmann::json());
  Component component{
      .model_class = ClassOfPart(*index, name),
      .tokenizer_folder = tokenizer,
      .tokenizer_class = ClassOfPart(*index, tokenizer),
      .pads_right = pipeline.is_string() && pipeline.get<std::string>().starts_with("Sana")};
  EMBANK_RETURN_IF_ERROR(index->status());
  return component;
}

absl::Status FollowModelClass(const Component& component, std::string_view architecture,
                              ModelFiles& files, TransformerSpec& spec) {
  if (!IsClassOf(component.model_class, architecture)) {
    return NeedsOwnCode(Unsupported("its pipeline loads it as a ", Quote(component.model_class),
                                    ", which embank does not follow for the architecture ",
                                    Quote(architecture), "."));
  }
  if (!component.model_class.starts_with("CLIPText")) return absl::OkStatus();
  const bool projects = component.model_class.ends_with("WithProjection");
  if (projects == spec.names.projection.empty()) files.Note("projection", projects ? "on" : "off");
  spec.names.projection = projects ? "text_projection" : "";
  return absl::OkStatus();
}

absl::Status AskForComponent(ModelFiles& root, std::string_view name) {
  EMBANK_ASSIGN_OR_RETURN(const Config index, root.Peek(kModelIndex));
  std::vector<std::string> encoders;
  for (const auto& [part, value] : index.json().items()) {
    if (absl::StrContains(part, kTextEncoder) && ListsPart(index, part))
      encoders.push_back(Printable(absl::StrCat(name, "/", part)));
  }
  if (encoders.empty()) return Invalid("it is a diffusers pipeline that has no text encoder.");
  return Invalid("it is a whole diffusers pipeline. Name one of its text encoders: ",
                 absl::StrJoin(encoders, ", "), ".");
}

}  // namespace embank
