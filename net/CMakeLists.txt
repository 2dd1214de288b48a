add_library(embank_net)
embank_add_sources(embank_net .)
target_link_libraries(embank_net PUBLIC embank_proto PRIVATE absl::log_initialize OpenSSL::Crypto)
