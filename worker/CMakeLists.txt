find_package(CLI11 REQUIRED)

add_executable(embank-worker batch_queue.cc main.cc service.cc)
target_link_libraries(embank-worker PRIVATE embank_encoder embank_model embank_proto CLI11::CLI11)
