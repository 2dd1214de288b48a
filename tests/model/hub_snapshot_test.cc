#include "model/hub/snapshot.h"

#include <cstdlib>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "model/hub/hub.h"
#include "tests/support/unit.h"

namespace embank {
namespace {

using Files = std::map<std::string, std::string>;

class HubSnapshotTest : public testing::Test {
 protected:
  HubSnapshotTest() { setenv(kVariable, (scratch_ / "hub").c_str(), 1); }
  ~HubSnapshotTest() override {
    saved_ ? setenv(kVariable, saved_->c_str(), 1) : unsetenv(kVariable);
  }

  // Returns the name of a new repository whose snapshot has those files, with no listing or marks.
  HubName Write(const Files& files) {
    HubName name{.repository = absl::StrCat("model", count_++), .revision = std::string(40, 'a')};
    const fs::path folder = HubCache(name.repository).Snapshot(name.revision);
    Must(CreateDirectories(folder));
    for (const auto& [file, contents] : files) Must(ReplaceFile(folder / file, contents));
    return name;
  }

 private:
  static constexpr const char* kVariable = "HF_HUB_CACHE";
  const std::optional<std::string> saved_ = GetEnv(kVariable);
  const Scratch scratch_;
  int count_ = 0;
};

TEST_F(HubSnapshotTest, TakesAnUnknownFileForAbsentOnlyIfTheRestAllows) {
  struct Case {
    std::string asked;
    Files files;
    bool is_whole;
  };
  const Files::value_type modules = {"modules.json", "[]"};
  const Files::value_type bert = {"config.json", R"({"model_type": "bert"})"};
  const std::vector<Case> cases = {
      {"anything_else.json", {bert}, false},
      {"model.safetensors", {{"pytorch_model.bin", ""}}, true},
      {"model.safetensors", {bert}, false},
      {"added_tokens.json", {{"tokenizer.json", "{}"}}, true},
      {"added_tokens.json", {{"tokenizer_config.json", R"({"added_tokens_decoder": {}})"}}, true},
      {"special_tokens_map.json", {{"tokenizer_config.json", "[1]"}, {"vocab.txt", ""}}, false},
      {"adapter_config.json", {bert}, true},
      {"adapter_config.json", {bert, {"adapter_model.safetensors", ""}}, false},
      {"adapter_config.json", {}, false},
      {"preprocessor_config.json", {modules}, true},
      {"config_sentence_transformers.json", {bert}, true},
      {"sentence_roberta_config.json", {modules}, false},
      {"2_Normalize/config.json", {modules}, true},
      {"2_Dense/config.json", {modules}, false}};
  for (const auto& [asked, files, is_whole] : cases) {
    const HubName name = Write(files);
    CachedSnapshot snapshot(HubCache(name.repository), name.revision);
    EXPECT_FALSE(snapshot.Has(asked));
    EXPECT_EQ(snapshot.CheckWhole().ok(), is_whole) << asked << " in " << name.repository;
  }
}

TEST_F(HubSnapshotTest, TellsARefusedModelFromAnIncompleteOne) {
  const auto code = [](const HubName& name) { return FindInHubCache(name).status().code(); };
  using enum absl::StatusCode;
  EXPECT_EQ(code({.repository = "never/cached"}), kNotFound);
  EXPECT_EQ(code(Write({})), kNotFound);
  EXPECT_EQ(code(Write({{"config.json", R"({"model_type": "xlnet"})"}})), kUnimplemented);
  EXPECT_EQ(code(Write({{"config.json", "{"}})), kInvalidArgument);
}

}  // namespace
}  // namespace embank
