find_package(RocksDB CONFIG REQUIRED)
pkg_check_modules(xxhash REQUIRED IMPORTED_TARGET libxxhash)

add_library(embank_storage)
embank_add_sources(embank_storage . direct rocks AS_ONE store)
embank_add_sources(embank_storage datasets)
embank_add_sources(embank_storage folder format AS_ONE format EXCEPT format/checksum_avx2.cc)
embank_add_sources(embank_storage repair rocks/files AS_ONE repair)
target_link_libraries(embank_storage
  PUBLIC embank_base embank_hash absl::inlined_vector
  PRIVATE absl::crc32c nlohmann_json::nlohmann_json PkgConfig::xxhash
          RocksDB::rocksdb-shared)

if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  target_sources(embank_storage PRIVATE format/checksum_avx2.cc)
  set_source_files_properties(format/checksum_avx2.cc PROPERTIES COMPILE_OPTIONS -mavx2)
endif()
