add_executable(embank-worker batch_queue.cc main.cc service.cc shelf.cc)
target_link_libraries(embank-worker PRIVATE embank_encoder embank_model embank_proto embank_cli11)
