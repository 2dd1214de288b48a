find_package(prometheus-cpp CONFIG REQUIRED)
# Its CMake package would bring compression.
find_path(httplib_dir httplib.h REQUIRED)

add_library(embank_server)
embank_add_sources(embank_server . grpc local AS_ONE listeners)
embank_add_sources(embank_server core reading AS_ONE core)
embank_add_sources(embank_server datasets http workers)
target_link_libraries(embank_server
  PUBLIC embank_model embank_net embank_storage absl::clock_interface prometheus-cpp::core
  PRIVATE embank_json absl::random_random gRPC::grpc++_reflection OpenSSL::SSL)
set_source_files_properties(http/listener.cc PROPERTIES
  COMPILE_DEFINITIONS "CPPHTTPLIB_OPENSSL_SUPPORT;CPPHTTPLIB_LISTEN_BACKLOG=SOMAXCONN"
  COMPILE_OPTIONS -O1)
target_include_directories(embank_server SYSTEM PRIVATE ${httplib_dir})
