// Whatever a model's configuration says, reading it ends in an error, since there are no weights.
// An input is the files below, each ended by a zero byte. One that is empty is left out.

#include <array>
#include <cstdint>
#include <cstdlib>
#include <fstream>
#include <string_view>
#include <vector>

#include "absl/strings/str_split.h"
#include "model/inspect.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  static const embank::TemporaryFolder kFolder = *embank::TemporaryFolder::Create("embank-fuzz");
  constexpr auto kNames = std::to_array<std::string_view>(
      {"config.json", "tokenizer_config.json", "tokenizer.json", "vocab.txt", "modules.json",
       "sentence_bert_config.json", "config_sentence_transformers.json", "1_Pooling/config.json",
       "2_Dense/config.json", "special_tokens_map.json", "model.safetensors.index.json"});
  std::vector<std::string_view> files =
      absl::StrSplit(std::string_view(reinterpret_cast<const char*>(data), size), '\0');
  files.resize(kNames.size());
  for (size_t i = 0; i < kNames.size(); ++i) {
    const embank::fs::path path = kFolder.path() / kNames[i];
    embank::fs::create_directories(path.parent_path());
    embank::fs::remove(path);
    if (!files[i].empty()) std::ofstream(path) << files[i];
  }
  const absl::Status status = embank::InspectFolder(kFolder.path()).status();
  if (status.ok() || status.message().empty()) std::abort();
  return 0;
}
