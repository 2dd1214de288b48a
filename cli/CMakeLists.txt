find_package(indicators REQUIRED)
find_package(tomlplusplus REQUIRED)

add_executable(embank
  backup.cc chunks.cc completion.cc config.cc cost.cc encode.cc encode_run.cc flags.cc get.cc ls.cc
  main.cc merge.cc progress.cc rm.cc serve.cc session.cc status.cc store_link.cc verify.cc
  view_plan.cc)
target_link_libraries(embank PRIVATE
  embank_cli11 embank_client embank_corpus embank_server indicators::indicators
  nlohmann_json::nlohmann_json tomlplusplus::tomlplusplus)
