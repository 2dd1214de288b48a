find_package(prometheus-cpp CONFIG REQUIRED)
# Its CMake package would bring compression.
find_path(httplib_dir httplib.h REQUIRED)

add_library(embank_server)
embank_add_sources(embank_server . core grpc http local workers)
target_link_libraries(embank_server
  PUBLIC embank_model embank_net embank_storage absl::clock_interface prometheus-cpp::core
  PRIVATE embank_json absl::random_random gRPC::grpc++_reflection OpenSSL::SSL
          ${CMAKE_DL_LIBS})
get_directory_property(has_cuda DIRECTORY ../encoder DEFINITION LibTorchCuda_FOUND)
set_source_files_properties(workers/device_check.cc PROPERTIES
  COMPILE_DEFINITIONS EMBANK_WORKER_HAS_CUDA=$<BOOL:${has_cuda}>)
set_source_files_properties(http/listener.cc PROPERTIES
  COMPILE_DEFINITIONS "CPPHTTPLIB_OPENSSL_SUPPORT;CPPHTTPLIB_LISTEN_BACKLOG=SOMAXCONN")
target_include_directories(embank_server SYSTEM PRIVATE ${httplib_dir})
