find_package(indicators REQUIRED)
find_package(tomlplusplus REQUIRED)

# The tests link these into a program of their own, whose disk fails on cue.
add_library(embank_commands OBJECT
  backup.cc chunks.cc completion.cc config.cc cost.cc encode.cc encode_run.cc flags.cc get.cc
  job_models.cc ls.cc main.cc merge.cc progress.cc repair.cc rm.cc serve.cc session.cc status.cc
  store_link.cc verify.cc view_plan.cc)
target_link_libraries(embank_commands PUBLIC
  embank_cli11 embank_client embank_corpus embank_server indicators::indicators
  nlohmann_json::nlohmann_json tomlplusplus::tomlplusplus)

add_executable(embank)
target_link_libraries(embank PRIVATE embank_commands)
