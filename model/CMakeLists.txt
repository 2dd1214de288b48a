find_package(CURL REQUIRED)
find_package(re2 CONFIG REQUIRED)
pkg_check_modules(minizip REQUIRED IMPORTED_TARGET minizip)

add_library(embank_model)
embank_add_sources(embank_model . hub spec tokenizer weights)
target_link_libraries(embank_model
  PUBLIC embank_base
  PRIVATE embank_json embank_hash CURL::libcurl OpenSSL::Crypto protobuf::libprotobuf
          PkgConfig::minizip re2::re2)
