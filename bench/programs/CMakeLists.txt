set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bench)

add_executable(synthetic-worker synthetic_worker.cc)
target_link_libraries(synthetic-worker PRIVATE embank_model embank_net)

add_executable(bare-grpc-server bare_grpc_server.cc)
target_link_libraries(bare-grpc-server PRIVATE absl::strings gRPC::grpc++)

add_dependencies(test-programs bare-grpc-server synthetic-worker)
