find_package(CLI11 REQUIRED)
find_package(indicators REQUIRED)

add_executable(embank encode.cc flags.cc get.cc main.cc progress.cc serve.cc session.cc)
target_link_libraries(embank PRIVATE
  embank_client embank_corpus embank_server CLI11::CLI11 indicators::indicators
  nlohmann_json::nlohmann_json)
add_dependencies(embank embank-worker)
