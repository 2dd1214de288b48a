// What every part knows of a model: its description, and how its name is spelled.

#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/options.h"

namespace embank {

inline constexpr std::string_view kPythonWorker = "python";

// All that is needed of a model to resolve its views. A store keeps it, so that hits need neither
// the model's files nor a worker.
struct ModelDescription {
  std::string fingerprint;
  std::string worker = "native";  // The kind of worker that computes it.
  std::string architecture;
  // Of the code that computes it, and part of every view id: see docs/internals.md. 0 if a
  // version that did not read a model's files whole has described it.
  int revision = 0;
  // That version misread its files, which are now refused or have another fingerprint.
  bool is_superseded = false;
  // The least that it gives a vector for. A model of whole words or sentences has no tokens, and
  // only layer 0.
  Level unit = Level::kToken;
  int layers = 0;  // Not counting the embeddings.
  int width = 0;
  bool has_pooler = false;
  bool is_causal = false;
  // Given ids that start or end with these are padded. A padding id that has another role too, such
  // as closing a text, is here twice.
  std::vector<int32_t> padding;
  int32_t unknown_id = -1;  // What its tokenizer gives for text that it has no token for, if any.

  // Limits in tokens, with the special ones.
  int max_positions = 0;        // What the weights can take.
  int max_tokens = 0;           // The default at token and word level.
  int max_sentence_tokens = 0;  // The default at sentence level.
  int max_query_tokens = 0;     // This and the next: the default for that task, or 0.
  int max_document_tokens = 0;

  // The defaults at sentence level, from the sentence-transformers pipeline.
  std::vector<Pool> pools = {Pool::kMean};  // Several are concatenated.
  int head_width = 0;                       // After the Dense modules; 0 if there are none.
  bool normalize = false;
  int dimensions = 0;  // 0: all.
  std::string prompt;
  std::map<std::string, std::string> named_prompts;
  bool takes_task = false;  // Its worker must be told the task, and not just its prompt.

  bool operator==(const ModelDescription&) const = default;
};

// The parts of "name" or "name@fingerprint".
struct PinnedName {
  std::string name;
  std::string fingerprint;  // Empty if there is none.
};

// Only 64 hex digits are a fingerprint; whatever else follows an @ is part of the name.
PinnedName SplitFingerprint(std::string_view text);

// What starts the source of a model in Python.
inline constexpr std::string_view kPythonScheme = "python:";

// The parts of "NAME=SOURCE", or an empty name. Folders such as "lr=0.1" are common, so one that
// exists is never split.
std::pair<std::string, std::string> SplitAlias(const std::string& text,
                                               const std::filesystem::path& working_directory);

inline bool IsFolderSource(std::string_view source) { return source.starts_with('/'); }
inline bool IsPythonSource(std::string_view source) { return source.starts_with(kPythonScheme); }

// The name that a view name of a ModelBinding is for. Any other name is returned as it is.
std::string NameIn(const std::string& view_name);

// Called as a file arrives, last with `done` equal to `total`. Returning false cancels.
// While embank waits for the Hub or for another process, it is called with a `total` of 0.
using DownloadObserver = std::function<bool(std::string_view file, uint64_t done, uint64_t total)>;

}  // namespace embank
