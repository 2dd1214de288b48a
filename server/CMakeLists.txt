find_package(prometheus-cpp CONFIG REQUIRED)
# Its CMake package would bring compression.
find_path(httplib_dir httplib.h REQUIRED)

add_library(embank_server
  admin.cc api.cc bank.cc byte_budget.cc context.cc daemon.cc device_check.cc feeder.cc flights.cc
  get_reply.cc grpc_services.cc health.cc http_connections.cc http_listener.cc limits.cc
  listener.cc local_connection.cc local_server.cc metrics.cc model_opener.cc model_queue.cc
  models.cc openai.cc python_model.cc remote_worker.cc slot_layout.cc slots.cc turns.cc watchdog.cc
  worker_pool.cc worker_process.cc worker_starter.cc)
target_link_libraries(embank_server
  PUBLIC embank_model embank_proto embank_storage prometheus-cpp::core
  PRIVATE embank_json embank_sha256 absl::random_random gRPC::grpc++_reflection OpenSSL::SSL
          ${CMAKE_DL_LIBS})
get_directory_property(has_cuda DIRECTORY ../encoder DEFINITION LibTorchCuda_FOUND)
set_source_files_properties(device_check.cc PROPERTIES
  COMPILE_DEFINITIONS EMBANK_WORKER_HAS_CUDA=$<BOOL:${has_cuda}>)
set_source_files_properties(http_listener.cc PROPERTIES
  COMPILE_DEFINITIONS "CPPHTTPLIB_OPENSSL_SUPPORT;CPPHTTPLIB_LISTEN_BACKLOG=SOMAXCONN")
target_include_directories(embank_server SYSTEM PRIVATE ${httplib_dir})
