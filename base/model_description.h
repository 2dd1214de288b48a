#pragma once

#include <map>
#include <string>
#include <string_view>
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

}  // namespace embank
