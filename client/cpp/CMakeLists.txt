add_library(embank_client)
embank_add_sources(embank_client .)
target_link_libraries(embank_client PUBLIC embank_net PRIVATE absl::clock_interface)
