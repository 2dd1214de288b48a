add_executable(embank-worker)
embank_add_sources(embank-worker .)
target_link_libraries(embank-worker PRIVATE embank_encoder embank_net embank_cli11)
