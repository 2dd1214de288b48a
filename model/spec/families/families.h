// Each function describes one architecture, from its config.json. A problem waits in `config`.

#pragma once

#include "model/spec/config.h"
#include "model/spec/transformer_spec.h"

namespace embank::families {

// encoders.cc
TransformerSpec Bert(Config& config);
TransformerSpec DebertaV2(Config& config);
TransformerSpec DistilBert(Config& config);
TransformerSpec Electra(Config& config);
TransformerSpec Ernie(Config& config);
TransformerSpec Esm(Config& config);
TransformerSpec Gte(Config& config);
TransformerSpec ModernBert(Config& config);
TransformerSpec Mpnet(Config& config);
TransformerSpec NomicBert(Config& config);
TransformerSpec Roberta(Config& config);

// decoders.cc
TransformerSpec Gemma2(Config& config);
TransformerSpec Gemma3(Config& config);
TransformerSpec Llama(Config& config);
TransformerSpec Mistral(Config& config);
TransformerSpec Qwen2(Config& config);
TransformerSpec Qwen3(Config& config);

// The text parts of vision-language models, also in decoders.cc
TransformerSpec Gemma3Vision(Config& config);
TransformerSpec Llava(Config& config);
TransformerSpec Mistral3(Config& config);
TransformerSpec Qwen2Vl(Config& config);

// t5.cc
TransformerSpec Mt5(Config& config);
TransformerSpec T5(Config& config);
TransformerSpec Umt5(Config& config);

// clip.cc
TransformerSpec Clip(Config& config);
TransformerSpec ClipText(Config& config);

}  // namespace embank::families
