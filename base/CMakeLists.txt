add_library(embank_base)
embank_add_sources(embank_base . system AS_ONE base EXCEPT hash.cc json.cc)
embank_add_script(system/messages.py)
target_link_libraries(embank_base
  PUBLIC absl::cleanup absl::flat_hash_map absl::flat_hash_set absl::status absl::statusor
         absl::str_format absl::strings absl::synchronization absl::time
  PRIVATE simdutf::simdutf ${CMAKE_DL_LIBS})
target_compile_definitions(embank_base PUBLIC EMBANK_VERSION="${PROJECT_VERSION}")

# Apart, so that a user of the C++ client needs neither library.
add_library(embank_hash hash.cc)
target_link_libraries(embank_hash PUBLIC embank_base PRIVATE OpenSSL::Crypto)

add_library(embank_json json.cc)
target_link_libraries(embank_json PUBLIC embank_base nlohmann_json::nlohmann_json)
