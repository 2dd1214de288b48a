find_package(CURL REQUIRED)
find_package(re2 CONFIG REQUIRED)
pkg_check_modules(minizip REQUIRED IMPORTED_TARGET minizip)

add_library(embank_model)
embank_add_sources(embank_model . spec spec/families tokenizer AS_ONE configs)
embank_add_sources(embank_model hub weights AS_ONE files)
target_compile_options(embank_model PRIVATE -O1)  # It runs once for each model.
target_link_libraries(embank_model
  PUBLIC embank_base
  PRIVATE embank_json embank_hash CURL::libcurl OpenSSL::Crypto protobuf::libprotobuf
          PkgConfig::minizip re2::re2)
