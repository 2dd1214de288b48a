find_package(prometheus-cpp CONFIG REQUIRED)
# Its CMake package would bring TLS and compression.
find_path(httplib_dir httplib.h REQUIRED)

add_library(embank_server
  admin.cc api.cc bank.cc byte_budget.cc context.cc daemon.cc feeder.cc flights.cc get_reply.cc
  grpc_services.cc health.cc http_listener.cc listener.cc local_connection.cc local_server.cc
  metrics.cc model_queue.cc models.cc openai.cc python_model.cc remote_worker.cc slot_layout.cc
  slots.cc turns.cc worker_pool.cc worker_process.cc worker_starter.cc)
target_link_libraries(embank_server
  PUBLIC embank_model embank_proto embank_storage prometheus-cpp::core
  PRIVATE embank_json embank_sha256 absl::random_random gRPC::grpc++_reflection)
target_include_directories(embank_server SYSTEM PRIVATE ${httplib_dir})
