find_package(CURL REQUIRED)

add_library(embank_model
  architectures.cc config.cc fingerprint.cc http.cc hub.cc hub_cache.cc inspect.cc model_name.cc
  pipeline.cc tokenizer_files.cc weight_files.cc)
target_sources(embank_model PRIVATE
  hub_client.cc hub_download.cc hub_partial_file.cc hub_snapshot.cc)
target_link_libraries(embank_model
  PUBLIC embank_base
  PRIVATE embank_json embank_sha256 embank_tensor_index CURL::libcurl)
