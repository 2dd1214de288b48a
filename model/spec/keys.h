// What embank does with each key of a model's JSON files.
//
// The tables list the keys that transformers 5.27, sentence-transformers 6.3 and PEFT 0.22 read.
// tests/model/test_model_keys.py finds those keys in the libraries, and fails on one that is not
// here.

#pragma once

#include <string_view>
#include <vector>

namespace embank {

// A key that changes the vectors in a way that embank does not follow. It may be null, false or
// empty.
struct RefusedKey {
  std::string_view key;
  std::string_view why;
  std::string_view usual_value = {};  // A text that is accepted too.
  bool needs_own_code = false;        // The libraries don't follow it either.
};

// The lists have spaces between their keys, and may use * as the shell does.
struct KeyTable {
  std::string_view followed;  // The only keys that the code can see.
  std::string_view harmless;  // They have no bearing on a frozen encoder in float32.
  std::vector<RefusedKey> refused;
  // The library rejects any other key, and so does embank. If not, both pass over it.
  bool is_closed = false;
};

// config.json: what every architecture has, and what each adds.
const KeyTable& ModelKeys();
const KeyTable& BertKeys();
const KeyTable& ClipKeys();
const KeyTable& DebertaKeys();
const KeyTable& DistilBertKeys();
const KeyTable& EsmKeys();
const KeyTable& Gemma2Keys();
const KeyTable& Gemma3Keys();
const KeyTable& GteKeys();
const KeyTable& LlamaKeys();
const KeyTable& MistralKeys();
const KeyTable& ModernBertKeys();
const KeyTable& MpnetKeys();
const KeyTable& NomicBertKeys();
const KeyTable& Qwen2Keys();
const KeyTable& Qwen3Keys();
const KeyTable& T5Keys();
const KeyTable& VisionLanguageKeys();
const KeyTable& RotaryKeys();        // Within its "rope_parameters".
const KeyTable& ScaledRotaryKeys();  // The same, where embank follows a scaling.

const KeyTable& TokenizerKeys();  // tokenizer_config.json
const KeyTable& AdapterKeys();    // adapter_config.json

const KeyTable& PipelineKeys();     // config_sentence_transformers.json
const KeyTable& ModuleListKeys();   // Each item of modules.json
const KeyTable& TransformerKeys();  // sentence_bert_config.json
const KeyTable& LoadingKeys();      // Within its "model_kwargs" and the like.
const KeyTable& PoolingKeys();      // This and the next two: the module's config.json
const KeyTable& DenseKeys();
const KeyTable& NormalizeKeys();

}  // namespace embank
