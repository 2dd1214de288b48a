find_package(CURL REQUIRED)
find_package(re2 CONFIG REQUIRED)

add_library(embank_model
  adapter.cc architectures.cc config.cc fingerprint.cc http.cc hub.cc hub_cache.cc hub_client.cc
  hub_download.cc hub_partial_file.cc hub_snapshot.cc inspect.cc keys.cc model_name.cc
  pipeline.cc refusal.cc tensors.cc weight_files.cc
  tokenizer/added_tokens.cc tokenizer/classes.cc tokenizer/first_revision.cc
  tokenizer/tokenizer_files.cc tokenizer/vocabulary.cc)
target_link_libraries(embank_model
  PUBLIC embank_base
  PRIVATE embank_json embank_sha256 embank_tensor_index CURL::libcurl protobuf::libprotobuf re2::re2)
