find_package(indicators REQUIRED)
find_package(tomlplusplus REQUIRED)

# The tests link these into a program of their own, whose disk fails on cue.
add_library(embank_commands OBJECT)
embank_add_sources(embank_commands . job AS_ONE commands)
target_compile_options(embank_commands PRIVATE -O1)  # The work is done elsewhere.
target_link_libraries(embank_commands PUBLIC
  embank_cli11 embank_client embank_corpus embank_hash embank_server indicators::indicators
  nlohmann_json::nlohmann_json tomlplusplus::tomlplusplus)

add_executable(embank)
target_link_libraries(embank PRIVATE embank_commands)
