#include "model/spec/keys.h"

namespace embank {
namespace {

constexpr std::string_view kOneWay = "makes the attention one-way";
constexpr std::string_view kOwnCodeOnly = "asks for what only code of the model's own would do";
constexpr std::string_view kOtherFeature = "makes the module work on other features";

}  // namespace

const KeyTable& ModelKeys() {
  static const KeyTable kTable{
      .followed =
          "architectures auto_map max_position_embeddings model_type processor_class "
          "tokenizer_class",
      .harmless =
          "*dropout* *_token_id _attn_implementation attn_implementation "
          "chunk_size_feed_forward classifier_* dtype id2label initializer_* "
          "is_encoder_decoder label2id num_labels output_attentions output_hidden_states "
          "problem_type return_dict tie_last_hidden_states tie_word_embeddings torch_dtype "
          "transformers_version use_cache vocab_size",
      .refused = {{"configuration_files", "names other files of settings"},
                  {"fusion_config", "replaces some of the layers"},
                  {"is_causal", kOneWay},
                  {"per_layer_config", "gives the layers settings of their own"},
                  {"quantization_config", "says that the weights are quantized"},
                  {"transformers_weights", "names another file of weights"}}};
  return kTable;
}

// Also of CamemBERT, ELECTRA, ERNIE, RoBERTa and XLM-RoBERTa.
const KeyTable& BertKeys() {
  static const KeyTable kTable{
      .followed =
          "embedding_size hidden_act hidden_size intermediate_size layer_norm_eps "
          "num_attention_heads num_hidden_layers pad_token_id use_task_id",
      .harmless = "summary_* task_type_vocab_size type_vocab_size",
      .refused = {{"add_cross_attention", "adds attention to a second input"},
                  {"is_decoder", kOneWay},
                  // transformers 4 follows it, and 5 does not.
                  {.key = "position_embedding_type",
                   .why = "asks for other than absolute positions",
                   .usual_value = "absolute",
                   .needs_own_code = true}}};
  return kTable;
}

const KeyTable& DebertaKeys() {
  static const KeyTable kTable{
      .followed =
          "attention_head_size conv_act conv_groups conv_kernel_size embedding_size "
          "hidden_act hidden_size intermediate_size layer_norm_eps max_relative_positions "
          "norm_rel_ebd num_attention_heads num_hidden_layers pos_att_type "
          "position_biased_input position_buckets relative_attention share_att_key "
          "type_vocab_size",
      .harmless = "legacy pooler_*"};
  return kTable;
}

const KeyTable& DistilBertKeys() {
  static const KeyTable kTable{
      .followed =
          "activation dim hidden_dim hidden_size n_heads n_layers num_attention_heads "
          "num_hidden_layers",
      .harmless = "sinusoidal_pos_embds"};  // The weights have the table either way.
  return kTable;
}

const KeyTable& ModernBertKeys() {
  static const KeyTable kTable{
      .followed =
          "attention_bias global_attn_every_n_layers global_rope_theta hidden_activation "
          "hidden_size intermediate_size layer_types local_attention local_rope_theta "
          "mlp_bias norm_bias norm_eps num_attention_heads num_hidden_layers "
          "rope_parameters sliding_window",
      .harmless = "decoder_bias deterministic_flash_attn head_dim sparse_*",
      .refused = {{"rope_scaling", "scales the positions"}}};
  return kTable;
}

const KeyTable& MpnetKeys() {
  static const KeyTable kTable{
      .followed =
          "hidden_act hidden_size intermediate_size layer_norm_eps num_attention_heads "
          "num_hidden_layers relative_attention_num_buckets",
      .harmless = "embedding_size"};
  return kTable;
}

const KeyTable& Qwen3Keys() {
  static const KeyTable kTable{
      .followed =
          "attention_bias head_dim hidden_act hidden_size intermediate_size is_causal "
          "layer_types num_attention_heads num_hidden_layers num_key_value_heads "
          "rms_norm_eps rope_parameters rope_theta",
      // transformers turns the whole of each head, whatever the factor.
      .harmless = "max_window_layers partial_rotary_factor sliding_window",
      .refused = {{"rope_scaling", "scales the positions"},
                  {"use_sliding_window", "limits how far back a token looks"},
                  {.key = "use_bidirectional_attention",
                   .why = "asks for two-way attention, which transformers gives only for "
                          "\"is_causal\": false",
                   .needs_own_code = true}}};
  return kTable;
}

const KeyTable& LlamaKeys() {
  static const KeyTable kTable{
      .followed =
          "attention_bias head_dim hidden_act hidden_size intermediate_size is_causal mlp_bias "
          "num_attention_heads num_hidden_layers num_key_value_heads "
          "original_max_position_embeddings partial_rotary_factor rms_norm_eps rope_parameters "
          "rope_scaling rope_theta",
      .harmless = "pretraining_tp",
      .refused = {
          {.key = "use_bidirectional_attention", .why = kOwnCodeOnly, .needs_own_code = true}}};
  return kTable;
}

const KeyTable& MistralKeys() {
  static const KeyTable kTable{
      .followed =
          "head_dim hidden_act hidden_size intermediate_size is_causal num_attention_heads "
          "num_hidden_layers num_key_value_heads original_max_position_embeddings "
          "partial_rotary_factor rms_norm_eps rope_parameters rope_scaling rope_theta "
          "sliding_window",
      .refused = {
          {.key = "use_bidirectional_attention", .why = kOwnCodeOnly, .needs_own_code = true},
          {"layer_types", "makes it a Ministral model"}}};
  return kTable;
}

// Also of Qwen2-VL and Qwen2.5-VL.
const KeyTable& Qwen2Keys() {
  static const KeyTable kTable{
      .followed =
          "head_dim hidden_act hidden_size intermediate_size is_causal layer_types "
          "max_window_layers num_attention_heads num_hidden_layers num_key_value_heads "
          "original_max_position_embeddings partial_rotary_factor rms_norm_eps rope_parameters "
          "rope_scaling rope_theta sliding_window text_config use_sliding_window",
      .harmless = "vision_*",
      .refused = {
          {.key = "use_bidirectional_attention", .why = kOwnCodeOnly, .needs_own_code = true}}};
  return kTable;
}

const KeyTable& Gemma2Keys() {
  static const KeyTable kTable{
      .followed =
          "attention_bias attn_logit_softcapping head_dim hidden_activation hidden_size "
          "intermediate_size is_causal layer_types num_attention_heads num_hidden_layers "
          "num_key_value_heads original_max_position_embeddings partial_rotary_factor "
          "query_pre_attn_scalar rms_norm_eps rope_parameters rope_scaling rope_theta "
          "sliding_window",
      .harmless = "final_logit_softcapping",
      .refused = {
          {.key = "use_bidirectional_attention", .why = kOwnCodeOnly, .needs_own_code = true}}};
  return kTable;
}

// transformers does not limit this model's scores, whatever its settings say.
const KeyTable& Gemma3Keys() {
  static const KeyTable kTable{
      .followed =
          "attention_bias head_dim hidden_activation hidden_size intermediate_size is_causal "
          "layer_types num_attention_heads num_hidden_layers num_key_value_heads "
          "original_max_position_embeddings partial_rotary_factor query_pre_attn_scalar "
          "rms_norm_eps rope_local_base_freq rope_parameters rope_scaling rope_theta "
          "sliding_window sliding_window_pattern use_bidirectional_attention",
      .harmless = "attn_logit_softcapping final_logit_softcapping"};
  return kTable;
}

// Around the "text_config" of LLaVA, Mistral 3 and Gemma 3.
const KeyTable& VisionLanguageKeys() {
  static const KeyTable kTable{
      .followed = "text_config",
      .harmless =
          "*_token_index image_* mm_* multimodal_* projector_* spatial_merge_size vision_*"};
  return kTable;
}

// Also of mT5 and UMT5.
const KeyTable& T5Keys() {
  static const KeyTable kTable{
      .followed =
          "d_ff d_kv d_model dense_act_fn feed_forward_proj head_dim hidden_size is_gated_act "
          "layer_norm_epsilon num_attention_heads num_heads num_hidden_layers num_layers "
          "relative_attention_max_distance relative_attention_num_buckets",
      .harmless = "num_decoder_layers scale_decoder_outputs",
      .refused = {{"is_decoder", kOneWay}}};
  return kTable;
}

const KeyTable& ClipKeys() {
  static const KeyTable kTable{
      .followed =
          "eos_token_id hidden_act hidden_size intermediate_size is_causal layer_norm_eps "
          "num_attention_heads num_hidden_layers projection_dim text_config text_config_dict",
      .harmless = "logit_scale_init_value vision_config*"};
  return kTable;
}

const KeyTable& EsmKeys() {
  static const KeyTable kTable{
      .followed =
          "head_dim hidden_size intermediate_size layer_norm_eps mask_token_id "
          "num_attention_heads num_hidden_layers position_embedding_type rope_theta "
          "token_dropout",
      .harmless = "embedding_size esmfold_config vocab_list",
      .refused = {{"add_cross_attention", "adds attention to a second input"},
                  {"is_decoder", kOneWay},
                  {"emb_layer_norm_before", "is of ESM-1, and embank runs only ESM-2"},
                  {"is_folding_model", "makes it ESMFold"}}};
  return kTable;
}

const KeyTable& NomicBertKeys() {
  static const KeyTable kTable{
      .followed =
          "head_dim hidden_act hidden_size intermediate_size layer_norm_eps layer_norm_epsilon "
          "n_embd n_head n_inner n_layer num_attention_heads num_hidden_layers "
          "original_max_position_embeddings partial_rotary_factor rope_parameters rope_scaling "
          "rope_theta rotary_emb_base rotary_emb_fraction",
      .harmless = "type_vocab_size",
      .refused = {
          {.key = "activation_function",
           .why = kOwnCodeOnly,
           .usual_value = "swiglu",
           .needs_own_code = true},
          {.key = "causal", .why = kOwnCodeOnly, .needs_own_code = true},
          {.key = "moe_every_n_layers", .why = kOwnCodeOnly, .needs_own_code = true},
          {.key = "parallel_block", .why = kOwnCodeOnly, .needs_own_code = true},
          {.key = "prenorm", .why = kOwnCodeOnly, .needs_own_code = true},
          {.key = "rotary_emb_interleaved", .why = kOwnCodeOnly, .needs_own_code = true},
          {.key = "rotary_emb_scale_base", .why = kOwnCodeOnly, .needs_own_code = true},
          {.key = "rotary_scaling_factor", .why = kOwnCodeOnly, .needs_own_code = true},
          {.key = "scale_attn_by_inverse_layer_idx", .why = kOwnCodeOnly, .needs_own_code = true},
          {.key = "use_rms_norm", .why = kOwnCodeOnly, .needs_own_code = true}}};
  return kTable;
}

const KeyTable& GteKeys() {
  static const KeyTable kTable{
      .followed =
          "head_dim hidden_act hidden_size intermediate_size layer_norm_eps num_attention_heads "
          "num_hidden_layers original_max_position_embeddings partial_rotary_factor "
          "rope_parameters rope_scaling rope_theta type_vocab_size",
      .refused = {{.key = "layer_norm_type",
                   .why = kOwnCodeOnly,
                   .usual_value = "layer_norm",
                   .needs_own_code = true},
                  {.key = "logn_attention_scale", .why = kOwnCodeOnly, .needs_own_code = true},
                  {.key = "position_embedding_type",
                   .why = kOwnCodeOnly,
                   .usual_value = "rope",
                   .needs_own_code = true}}};
  return kTable;
}

const KeyTable& ScaledRotaryKeys() {
  static const KeyTable kTable{
      .followed =
          "factor high_freq_factor low_freq_factor original_max_position_embeddings "
          "partial_rotary_factor rope_theta rope_type type",
      .harmless = "mrope_section",
      .refused = {{"full_attention", "sets the positions of some layers apart"},
                  {"sliding_attention", "sets the positions of some layers apart"}}};
  return kTable;
}

const KeyTable& RotaryKeys() {
  static const KeyTable kTable{
      .followed = "rope_theta",
      .refused = {{"full_attention", "sets the positions of some layers apart"},
                  {"rope_type", "scales the positions", "default"},
                  {"type", "scales the positions", "default"}}};
  return kTable;
}

const KeyTable& TokenizerKeys() {
  static const KeyTable kTable{
      .followed =
          "*_special_tokens *_token add_prefix_space added_tokens_decoder auto_map "
          "do_lower_case extra_ids legacy max_len model_input_names model_max_length "
          "padding_side processor_class "
          "split_by_punct strip_accents tokenize_chinese_chars tokenizer_class "
          "trim_offsets truncation_side unk_id",
      // Only a pipeline's "modality_config" brings a chat template into use.
      .harmless =
          "backend chat_* clean_up_tokenization_spaces* errors files_loaded merges_file "
          "name_or_path response_* sanitize_control_tokens special_tokens_pattern "
          "token_type_ids_pattern tokenizer_file use_default_system_prompt verbose vocab_file",
      .refused = {{"fast_tokenizer_files", "names other files of the tokenizer"},
                  {"fix_mistral_regex", "changes how text is split"},
                  {"gguf_file", "names another file of the tokenizer"},
                  {"init_inputs", "gives the tokenizer further arguments"},
                  {"merges", "replaces the vocabulary"},
                  {"post_processor", "replaces a part of the tokenizer"},
                  {"vocab", "replaces the vocabulary"}}};
  return kTable;
}

const KeyTable& AdapterKeys() {
  constexpr std::string_view kVariant = "asks for a variant of LoRA that embank lacks";
  static const KeyTable kTable{
      .followed =
          "alpha_pattern base_model_name_or_path exclude_modules init_lora_weights "
          "layers_to_transform lora_alpha lora_bias modules_to_save r rank_pattern "
          "revision target_modules use_dora use_rslora",
      // What "bias" has trained is among the adapter's tensors.
      .harmless =
          "astra_config auto_mapping bias corda_config ensure_weight_tying eva_config "
          "fan_in_fan_out inference_mode layers_pattern loftq_config lora_dropout "
          "lora_ga_config megatron_core peft_version qalora_group_size runtime_config "
          "task_type",
      .refused = {{"alora_invocation_tokens", kVariant},
                  {"arrow_config", kVariant},
                  {"kasa_config", kVariant},
                  {"layer_replication", "repeats some of the layers"},
                  {"megatron_config", kVariant},
                  {"monteclora_config", kVariant},
                  {"peft_type", "names another kind of adapter than LoRA", "LORA"},
                  {"target_parameters", kVariant},
                  {"trainable_token_indices", "replaces the embeddings of some tokens"},
                  {"use_bdlora", kVariant},
                  {"use_qalora", kVariant},
                  {"velora_config", kVariant}}};
  return kTable;
}

const KeyTable& PipelineKeys() {
  static const KeyTable kTable{
      .followed = "default_prompt_name prompts truncate_dim",
      .harmless = "__version__ requirements similarity_fn_name",
      .refused = {{.key = "model_type",
                   .why = "names another kind of model than a SentenceTransformer",
                   .usual_value = "SentenceTransformer",
                   .needs_own_code = true}}};
  return kTable;
}

const KeyTable& ModuleListKeys() {
  static const KeyTable kTable{.followed = "name path type", .harmless = "idx kwargs"};
  return kTable;
}

const KeyTable& TransformerKeys() {
  static const KeyTable kTable{
      .followed =
          "config_args config_kwargs do_lower_case document_length max_seq_length "
          "modality_config model_args model_kwargs processor_kwargs query_length "
          "tokenizer_args",
      .harmless = "backend cache_dir unpad_inputs",
      .refused = {{"module_output_name", kOtherFeature, "token_embeddings"},
                  {"processing_kwargs", "changes how text is tokenized"},
                  {"query_expansion", "adds tokens to each query"},
                  {"tokenizer_name_or_path", "names another model's tokenizer"},
                  {"transformer_task", "asks for the output of a task head", "feature-extraction"}},
      .is_closed = true};
  return kTable;
}

const KeyTable& LoadingKeys() {
  static const KeyTable kTable{
      .harmless =
          "add_pooling_layer attn_implementation dtype padding_side torch_dtype "
          "trust_remote_code",
      .is_closed = true};
  return kTable;
}

const KeyTable& PoolingKeys() {
  static const KeyTable kTable{
      .followed =
          "include_prompt pooling_mode pooling_mode_cls_token pooling_mode_lasttoken "
          "pooling_mode_max_tokens pooling_mode_mean_sqrt_len_tokens "
          "pooling_mode_mean_tokens pooling_mode_weightedmean_tokens",
      .harmless = "embedding_dimension word_embedding_dimension",
      .is_closed = true};
  return kTable;
}

const KeyTable& DenseKeys() {
  static const KeyTable kTable{
      .followed = "activation_function bias in_features out_features",
      .harmless = "init_bias init_weight",
      .refused = {{"module_input_name", kOtherFeature, "sentence_embedding"},
                  {"module_output_name", kOtherFeature, "sentence_embedding"},
                  {"use_residual", "adds the module's input to its output"}}};
  return kTable;
}

const KeyTable& NormalizeKeys() {
  static const KeyTable kTable{
      .refused = {{"module_input_name", kOtherFeature, "sentence_embedding"},
                  {"module_output_name", kOtherFeature, "sentence_embedding"}}};
  return kTable;
}

}  // namespace embank
