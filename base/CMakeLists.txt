add_library(embank_base cpu_count.cc entry.cc file.cc input.cc log.cc size.cc text.cc view.cc)
target_link_libraries(embank_base
  PUBLIC absl::cleanup absl::flat_hash_map absl::flat_hash_set absl::status absl::statusor
         absl::str_format absl::strings absl::synchronization absl::time
  PRIVATE simdutf::simdutf)
set_target_properties(embank_base PROPERTIES POSITION_INDEPENDENT_CODE ON)
target_compile_definitions(embank_base PUBLIC EMBANK_VERSION="${PROJECT_VERSION}")

add_library(embank_sha256 sha256.cc)
target_link_libraries(embank_sha256 PUBLIC OpenSSL::Crypto PRIVATE absl::strings)

add_library(embank_json json.cc)
target_link_libraries(embank_json PUBLIC embank_base nlohmann_json::nlohmann_json)

pkg_check_modules(minizip REQUIRED IMPORTED_TARGET minizip)
add_library(embank_tensor_index pickle.cc tensor_index.cc torch_file.cc zip_index.cc)
target_link_libraries(embank_tensor_index PUBLIC embank_base PRIVATE embank_json PkgConfig::minizip)

find_package(CLI11 REQUIRED)
add_library(embank_cli11 cli11.cc)
target_link_libraries(embank_cli11 PUBLIC CLI11::CLI11)
target_compile_definitions(embank_cli11 PUBLIC CLI11_COMPILE)
